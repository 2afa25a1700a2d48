// Starts the page's lists and maps, and ties them to each other.

const explorers = {};
const showExamples = (query) => explorers["held-out"].showOnly(query);
const showOnExamplesMap = (selector, value) => explorers.examples.showOnly(selector, value);

for (const element of document.querySelectorAll("[data-long-text]")) showText(element, element.textContent);

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-examples]");
  if (button) showExamples(JSON.parse(button.dataset.examples));
  // In MLflow's frame the page has no address of its own for a link to lead to.
  const link = event.target.closest("nav a");
  if (link) {
    event.preventDefault();
    byId(link.getAttribute("href").slice(1)).scrollIntoView();
  }
});

if (byId("rows-held-out")) explorers["held-out"] = new HeldOutList();
drawPlots().then(() => {
  if (byId("rows-annotator-scores")) explorers["annotator-scores"] = new AnnotatorList(showExamples);
  for (const name of ["examples", "annotators", "labels"]) {
    if (name in views) explorers[name] = new MapExplorer(name, showOnExamplesMap);
  }
  byId("show-hard")?.addEventListener("click", () => showOnExamplesMap("[data-flag]", "hard"));
  markReady();
});
