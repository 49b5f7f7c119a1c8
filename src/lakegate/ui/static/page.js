// Every page works without this script. It only saves a click, and prevents a second one.

// A slow part of a page is a link to another page, whose answer takes the link's place.
for (const slot of document.querySelectorAll("[data-fetch]")) {
  const link = slot.querySelector("a");
  const label = link.textContent;
  link.textContent = "Working it out with a dry run…";
  fetch(link.href)
    .then((response) => response.text())
    .then((html) => {
      const page = new DOMParser().parseFromString(html, "text/html");
      slot.replaceChildren(...page.querySelector("[data-answer]").children);
    })
    .catch(() => (link.textContent = label));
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
