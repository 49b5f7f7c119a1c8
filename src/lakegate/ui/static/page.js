// Every page works without this script. It only saves a click, and prevents a second one.

// A preview is a link to another page, whose answer takes the link's place.
async function loadPreview(slot) {
  const link = slot.querySelector("a");
  const label = link.textContent;
  link.textContent = "Working it out with a dry run…";
  try {
    const response = await fetch(link.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const answer = page.querySelector("[data-answer]");
    slot.replaceChildren(...answer.children);
    if (response.ok) {
      const proof = { type: "hidden", name: "previewed", value: answer.dataset.answer };
      document.getElementById(slot.dataset.form).append(Object.assign(document.createElement("input"), proof));
    }
  } catch {
    link.textContent = label;
  }
}

// One at a time, and those that are folded away only once they are opened.
let loading = Promise.resolve();
for (const slot of document.querySelectorAll("[data-preview]")) {
  const load = () => (loading = loading.then(() => loadPreview(slot)));
  const fold = slot.closest("details");
  if (fold) fold.addEventListener("toggle", load, { once: true });
  else load();
}

// The server would refuse a file that is too large only once it had all come.
for (const input of document.querySelectorAll("[data-largest]")) {
  input.addEventListener("change", () => {
    input.setCustomValidity(input.files[0]?.size > Number(input.dataset.largest) ? input.dataset.tooLarge : "");
    if (input.files.length) input.reportValidity();
  });
}

document.addEventListener("submit", (event) => {
  if (event.target.ariaBusy === "true") event.preventDefault();
  event.target.ariaBusy = "true";
});

// Going back may restore a page just as it was left.
window.addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

// On a narrow screen, the chosen unit may lie beyond the edge of its diagram.
document.querySelector(".diagram [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
