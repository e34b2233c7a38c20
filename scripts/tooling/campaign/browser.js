// Works the controls of a report, and leaves the verdicts in its title.
const visible = () => [...document.querySelectorAll(".card")].filter((card) => card.offsetHeight > 0);
const change = (control, edit) => {
  Object.assign(control, edit);
  ["input", "change"].forEach((type) => control.dispatchEvent(new Event(type)));
  return visible();
};
const all = visible().length;
const results = { drawn: all > 1 && visible()[0].querySelector("svg").getBBox().height > 0 };
results.nothing = change(filter, { value: "no-such-word" }).length === 0 && none.offsetHeight > 0;
const rows = () => visible().flatMap((card) => [...card.querySelectorAll("tbody tr:not([hidden])")]);
const button = document.querySelector("#functions button");
button.click();
const hasFunction = (row) => row.textContent.includes(button.textContent);
results.function = rows().length > 0 && rows().every(hasFunction);
const id = visible()[0].querySelector("p code").textContent;
const both = change(filter, { value: ` ${button.textContent.toUpperCase()}  ${id}` });
results.words = both.length > 0 && rows().every(hasFunction) && both.every((card) => card.textContent.includes(id));
results.cleared = change(filter, { value: "" }).length === all;
const savings = change(order, { value: "saving" }).map((card) => Number(card.dataset.saving));
results.sorted = savings.every((saving, at) => at === 0 || savings[at - 1] >= saving);
results.missed = change(missed, { checked: true }).length === all - document.querySelectorAll("b.done").length;
results.fits = document.body.scrollWidth <= innerWidth;
document.title = JSON.stringify(results);
