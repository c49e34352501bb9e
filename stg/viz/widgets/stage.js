// A picture on which a box can be dragged. The box goes to Python as shares of the picture.
function render({ model, el }) {
  const image = Object.assign(document.createElement("img"), { draggable: false, alt: "Video frame" });
  const band = document.createElement("div");
  el.className += " stg-stage";
  el.style.cssText = "position:relative;width:fit-content;max-width:100%;line-height:0;user-select:none;touch-action:none";
  image.style.cssText = "height:auto;max-width:100%;max-height:70vh";
  band.style.cssText = "position:absolute;border:2px dashed #fff;outline:1px solid #000;display:none";
  el.append(image, band);

  const show = () => {
    URL.revokeObjectURL(image.src);
    const jpeg = model.get("jpeg");
    image.hidden = !jpeg?.byteLength;
    if (!image.hidden) image.src = URL.createObjectURL(new Blob([jpeg], { type: "image/jpeg" }));
    el.style.cursor = model.get("drawable") ? "crosshair" : "";
  };
  model.on("change:jpeg", show);
  show();

  let from = null;
  const at = (event) => {
    const { left, top, width, height } = image.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((x) => Math.min(1, Math.max(0, x)));
  };
  const boxTo = (to) => [Math.min, Math.max].flatMap((end) => [end(from[0], to[0]), end(from[1], to[1])]);
  el.onpointerdown = (event) => {
    if (!model.get("drawable") || event.button !== 0) return;
    from = at(event);
    el.setPointerCapture(event.pointerId);
  };
  el.onpointermove = (event) => {
    if (!from) return;
    const [x0, y0, x1, y1] = boxTo(at(event)).map((x) => 100 * x);
    Object.assign(band.style, { display: "block", left: `${x0}%`, top: `${y0}%`, width: `${x1 - x0}%`, height: `${y1 - y0}%` });
  };
  el.onpointerup = el.onpointercancel = (event) => {
    if (!from) return;
    const box = boxTo(at(event));
    from = null;
    band.style.display = "none";
    const dragged = (box[2] - box[0]) * image.width > 3 && (box[3] - box[1]) * image.height > 3;
    if (dragged && event.type === "pointerup") model.send({ box });
  };
  return () => URL.revokeObjectURL(image.src);
}

export default { render };
