"use strict";
const [filter, order, missed, shown, none] = ["filter", "order", "missed", "shown", "none"].map((id) => document.getElementById(id));
const cards = [...document.querySelectorAll(".card")].map((element) => ({
  element,
  text: [...element.querySelectorAll(".text")].map((part) => part.textContent).join(" ").toLowerCase(),
  done: element.querySelector("b.done") !== null,
}));

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const { element, text, done } of cards) {
    element.hidden = (missed.checked && done) || !words.every((word) => text.includes(word));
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
