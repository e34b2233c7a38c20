"use strict";
const [filter, order, missed, shown, none] = ["filter", "order", "missed", "shown", "none"].map((id) => document.getElementById(id));
const lower = (element) => element.textContent.toLowerCase();
const cards = [...document.querySelectorAll(".card")].map((element) => ({
  element,
  text: [...element.querySelectorAll(".text")].map(lower).join(" "),
  rows: [...element.querySelectorAll("tbody tr")].map((row) => [row, lower(row)]),
  done: element.querySelector("b.done") !== null,
}));

// A place is shown if each word is in its row or in its rule.
function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const { element, text, rows, done } of cards) {
    const rest = words.filter((word) => !text.includes(word));
    for (const [row, rowText] of rows) {
      row.hidden = !rest.every((word) => rowText.includes(word));
    }
    element.hidden = (missed.checked && done) || rows.every(([row]) => row.hidden);
  }
  const count = cards.filter((card) => !card.element.hidden).length;
  shown.value = `${count} of ${cards.length}`;
  none.hidden = count > 0;
}

function applyOrder() {
  const key = (element) => Number(element.dataset[order.value]);
  document.querySelector("main").append(...cards.map((card) => card.element).sort((a, b) => key(b) - key(a)));
}

filter.addEventListener("input", applyFilter);
missed.addEventListener("change", applyFilter);
order.addEventListener("change", applyOrder);
for (const button of document.querySelectorAll("#functions button")) {
  button.addEventListener("click", () => {
    filter.value = button.textContent;
    applyFilter();
  });
}
for (const button of document.querySelectorAll(".reproducer button")) {
  button.addEventListener("click", async () => {
    const text = button.nextElementSibling;
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
}
applyFilter();
