"use strict";

const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);

/** The view of each plot, by name. */
const views = {};

async function drawPlots() {
  for (const [name, item] of Object.entries(embedded("plots"))) {
    [views[name]] = await Bokeh.embed.embed_item(item, `plot-${name}`);
  }
}

function markReady() {
  document.body.dataset.ready = "true";
}
