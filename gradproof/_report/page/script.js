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

// What cannot break is measured once, in ems. The style then fits it to a screen or to paper.
function ems(math) {
  return math.getBoundingClientRect().width / parseFloat(getComputedStyle(math).fontSize);
}

function unfolded() {
  const folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((each) => (each.open = true));
  return () => folded.forEach((each) => (each.open = false));
}

function measure() {
  const refold = unfolded();
  const widest = formulas.map((each) => Math.max(1, ...[...each.firstChild.querySelectorAll("math")].map(ems)));
  const inText = [...document.querySelectorAll("math[display=inline]")];
  const own = inText.map(ems);
  formulas.forEach((each, at) => each.style.setProperty("--ems", 1.08 * widest[at]));
  inText.forEach((each, at) => own[at] > 8 && each.style.setProperty("--own-ems", own[at]));
  refold();
}

measure();

// Paper cannot be unfolded.
addEventListener("beforeprint", () => addEventListener("afterprint", unfolded(), { once: true }));

// A table shrinks to fit. Below the least legible size it scrolls.
function fitAll() {
  const all = [...document.querySelectorAll(".wide")];
  all.forEach((each) => each.style.removeProperty("--fit"));
  const shares = all.map((each) => each.clientWidth / each.scrollWidth);
  all.forEach((each, at) => {
    if (shares[at] < 1) each.style.setProperty("--fit", Math.max(0.6, 0.96 * shares[at]));
  });
}

fitAll();
addEventListener("resize", fitAll);

// The contents show the sections of the chapter that is being read.
const chapters = [...document.querySelectorAll("section")];
const entries = document.querySelectorAll("nav > ol > li");

function markCurrentChapter() {
  const begun = chapters.filter((each) => each.getBoundingClientRect().top < innerHeight / 2);
  entries.forEach((each, at) => each.classList.toggle("current", at === Math.max(0, begun.length - 1)));
}

markCurrentChapter();
addEventListener("scroll", markCurrentChapter, { passive: true });
