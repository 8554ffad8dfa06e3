// The page reads well without this. It adds copy buttons, and helps a small screen.

function addCopyButton(holder, label, text) {
  const button = document.createElement("button");
  button.textContent = label;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), 1500);
    } catch {
      prompt("Copy this:", text); // a page served over plain HTTP has no clipboard
    }
  });
  holder.append(button);
}

const formulas = [...document.querySelectorAll(".formula")];
formulas.forEach((each) => addCopyButton(each, "Copy LaTeX", each.dataset.latex));
document.querySelectorAll(".listing").forEach((each) => {
  addCopyButton(each, "Copy code", each.textContent);
});

// A formula or table that cannot break shrinks to fit. Below the least legible size it scrolls.
function fitAll() {
  const all = [...formulas, ...document.querySelectorAll(".wide")];
  all.forEach((each) => each.style.removeProperty("--fit"));
  const shares = all.map((each) => each.clientWidth / each.scrollWidth);
  all.forEach((each, at) => {
    if (shares[at] < 1) each.style.setProperty("--fit", Math.max(0.6, 0.96 * shares[at]));
  });
}

let pending;
function fitSoon() {
  cancelAnimationFrame(pending);
  pending = requestAnimationFrame(fitAll);
}

fitAll();
addEventListener("resize", fitAll);
document.addEventListener("toggle", fitSoon, true);

// The contents show the sections of the chapter that is being read.
const chapters = [...document.querySelectorAll("section")];
const entries = document.querySelectorAll("nav > ol > li");

function markCurrentChapter() {
  const begun = chapters.filter((each) => each.getBoundingClientRect().top < innerHeight / 2);
  entries.forEach((each, at) => each.classList.toggle("current", at === Math.max(0, begun.length - 1)));
}

markCurrentChapter();
addEventListener("scroll", markCurrentChapter, { passive: true });
