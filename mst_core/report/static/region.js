// Picking a stretch of time with a mouse, a pen or a finger.

const STILL_PX = 4; // a press that moves less than this is a click
const EDGE_PX = { mouse: 7, pen: 10, touch: 18 }; // a press this near to an edge moves that edge

// `area` spans `duration_s`, and `frame` is the part of it in view. `current()` gives the region and
// `stops()` the times to snap to. `onDrag(region)` follows a drag, and gets null when it ends.
export function followDrags(area, frame, duration_s, { current, stops, onDrag, onPick, onClick }) {
  let press = null;

  const timeAt = ({ clientX }, offset_s = 0) => {
    const [whole, seen] = [area, frame].map((part) => part.getBoundingClientRect());
    const x = Math.min(Math.max(clientX + (offset_s / duration_s) * whole.width, seen.left), seen.right);
    return Math.min(Math.max((x - whole.left) / whole.width, 0), 1) * duration_s;
  };

  // The edge that the pointer is on, if any, and the other one.
  const edgesAt = (event) => {
    const region = current();
    if (!region) return null;
    const reach_s = ((EDGE_PX[event.pointerType] ?? EDGE_PX.mouse) / area.getBoundingClientRect().width) * duration_s;
    const [toStart, toEnd] = [region.start, region.end].map((edge) => Math.abs(edge - timeAt(event)));
    if (Math.min(toStart, toEnd) > reach_s) return null;
    return toStart < toEnd ? { held: region.start, kept: region.end } : { held: region.end, kept: region.start };
  };

  const regionAt = (event) => {
    const isFree = event.shiftKey || event.altKey || event.ctrlKey || event.metaKey;
    const { time, edges } = press;
    const to = timeAt(event, edges ? edges.held - time : 0);
    return snapped(edges?.kept ?? time, to, isFree ? [] : stops(), Boolean(edges));
  };

  const release = () => {
    press = null;
    onDrag(null);
  };

  area.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    press = { id: event.pointerId, x: event.clientX, time: timeAt(event), edges: edgesAt(event) };
    area.setPointerCapture(event.pointerId); // so that the drag ends here, wherever it is let go
  };
  area.onpointermove = (event) => {
    if (!press) area.style.cursor = edgesAt(event) ? "ew-resize" : "";
    if (press?.id !== event.pointerId) return;
    press.isDrag ||= Math.abs(event.clientX - press.x) >= STILL_PX;
    if (press.isDrag) onDrag(regionAt(event));
  };
  area.onpointerup = (event) => {
    if (press?.id !== event.pointerId) return;
    if (press.isDrag) onPick(regionAt(event));
    else onClick(press.time);
    release();
  };
  area.onpointercancel = release; // the browser took the finger for scrolling
}

// The span between `from` and `to`, with each end at the nearest of `stops` unless `keepsFrom`.
// A drag that stays near one stop still gets a whole bar.
function snapped(from, to, stops, keepsFrom) {
  if (stops.length) {
    const nearest = (time, among) => among.reduce((a, b) => (Math.abs(b - time) < Math.abs(a - time) ? b : a));
    const middle = (from + to) / 2;
    if (!keepsFrom) from = nearest(from, stops);
    const beyond = stops.filter((stop) => Math.abs(stop - from) > 0.1 && stop > from === (keepsFrom ? to : middle) > from);
    to = nearest(to, stops);
    if (Math.abs(to - from) <= 0.1 && beyond.length) to = nearest(from, beyond);
  }
  return { start: Math.min(from, to), end: Math.max(from, to) };
}
