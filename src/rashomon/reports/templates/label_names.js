// Writes each label's name near its point, where it covers no other name or point. All sizes are in pixels.

const NAME_FONT = "11px sans-serif";
const NAME_HEIGHT = 13;
const DOT_RADIUS = 6;
const NAME_GAPS = [DOT_RADIUS, 16, 28, 42, 58, 76, 96, 120];
const NAME_SIDES = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]];

const boxAround = (x, y, width, height) => ({
  left: x - width / 2,
  right: x + width / 2,
  top: y - height / 2,
  bottom: y + height / 2,
});
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const holds = (a, b) => a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;

/** `points` have `x` and `y` on the map's axes, a `name`, and a `number` for where the name has no room. */
function nameLabels(view, points) {
  const { frame } = view;
  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: NAME_FONT });
  const onScreen = points.map(({ x, y }) => [frame.x_scale.compute(x), frame.y_scale.compute(y)]);
  const taken = onScreen.map(([x, y]) => boxAround(x, y, 2 * DOT_RADIUS - 2, 2 * DOT_RADIUS - 2));

  /** The nearest first. A line from the point ends at (`endX`, `endY`), on the edge of the text. */
  function placesFor(text, [x, y]) {
    const { width } = ruler.measureText(text);
    return NAME_GAPS.flatMap((gap) =>
      NAME_SIDES.map(([across, down]) => {
        const [endX, endY] = [x + across * gap, y + down * gap];
        const [centreX, centreY] = [endX + (across * width) / 2, endY + (down * NAME_HEIGHT) / 2];
        return { text, endX, endY, centreX, centreY, box: boxAround(centreX, centreY, width + 3, NAME_HEIGHT) };
      }),
    );
  }

  const isFree = ({ box }) => holds(frame.bbox, box) && !taken.some((other) => overlap(box, other));
  const placed = points.map(({ name, number }, index) => {
    const names = placesFor(opening(name.replace(/\s+/g, " "), 32), onScreen[index]);
    const numbers = placesFor(String(number), onScreen[index]);
    const place = names.find(isFree) ?? numbers.find(isFree) ?? numbers[0];
    taken.push(place.box);
    return place;
  });
  view.model.renderers.find(({ name }) => name === "names").data_source.data = {
    text: placed.map(({ text }) => text),
    x: placed.map(({ centreX }) => frame.x_scale.invert(centreX)),
    y: placed.map(({ centreY }) => frame.y_scale.invert(centreY)),
    x0: points.map(({ x }) => x),
    y0: points.map(({ y }) => y),
    x1: placed.map(({ endX }) => frame.x_scale.invert(endX)),
    y1: placed.map(({ endY }) => frame.y_scale.invert(endY)),
  };
}
