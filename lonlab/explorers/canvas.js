// Renders the CanvasState of canvas.py, and sends user events to view.py.

const MIN_HEIGHT = 380;
const RESERVED_HEIGHT = 250; // JupyterLab's toolbars, two rows of controls, the status and the collapsed code
const SNAPSHOT_WIDTH = 900; // used while the figure is hidden
const SNAPSHOT_DELAY_MS = 500;
const KERNEL_END_STATUSES = ["restarting", "autorestarting", "dead"];

const TEMPLATE = `
  <div class="status">
    <progress></progress><span role="status"></span>
    <button class="cancel">Cancel</button><button class="retry">Run again</button>
  </div>
  <div class="content">
    <div class="frame"><div></div></div>
    <aside hidden>
      <header>
        <label>Node <input type="number" min="0"></label><small>not drawn in this figure</small>
        <button class="close" aria-label="Close">×</button>
      </header>
      <section></section>
    </aside>
  </div>
  <details><summary>Code that draws this figure</summary><button class="copy">Copy</button><pre></pre></details>`;

// All explorers on the page share one copy of plotly.js.
async function loadPlotly(state) {
  if (!window.lonlabPlotly) {
    const script = await new Promise((resolve) => {
      state.once("msg:custom", (_, [buffer]) => resolve(buffer));
      state.send({ type: "plotly" }, {});
    });
    window.lonlabPlotly ??= (async () => {
      const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
      await import(url);
      URL.revokeObjectURL(url);
      return window.Plotly;
    })();
  }
  return window.lonlabPlotly;
}

// Returns a plotly trace that circles the node's marker, or null if the figure omits the node.
// A merged network draws a shared node once for each search, so there may be several markers to circle.
function createHighlightTrace(traces, { panel, node }) {
  const matches = traces.flatMap((trace) =>
    (Array.isArray(trace.customdata) ? trace.customdata : []).flatMap((point, index) =>
      point?.[0] === panel && point?.[1] === node ? [{ trace, index }] : []));
  if (!matches.length) return null;
  const { type, xaxis, yaxis, z } = matches[0].trace;
  const getCoordinates = (axis) => matches.map(({ trace, index }) => trace[axis][index]);
  const size = Math.max(...matches.map(({ trace, index }) => trace.marker.size[index] ?? trace.marker.size)) + (z ? 2 : 12);
  const position = { x: getCoordinates("x"), y: getCoordinates("y"), ...(z && { z: getCoordinates("z") }) };
  const marker = { symbol: "circle-open", size, color: "#22272E", line: { width: 2.5 } };
  return { type, xaxis, yaxis, ...position, uid: "selected", mode: "markers", marker, hoverinfo: "skip", showlegend: false };
}

// Sets the image of the output that has `className`, in JupyterLab's notebook model. The kernel cannot do this
// after the notebook is reopened, because display ids are not saved.
function writeSnapshot(notebook, className, url) {
  for (const { outputs } of notebook.cells) {
    for (let index = 0; index < (outputs?.length ?? 0); index++) {
      const output = outputs.get(index).toJSON();
      const html = [output.data?.["text/html"] ?? ""].flat().join("");
      if (!html.includes(className) || html.includes(url)) continue;
      const image = `<img src='${url}' alt='The last figure of the explorer'>`;
      const data = { ...output.data, "text/html": html.replace(/(<img [^>]*>)?<\/div>$/, `${image}</div>`) };
      outputs.set(index, { ...output, data });
    }
  }
}

async function render({ model, el }) {
  const state = await model.widget_manager.get_model(model.get("state_id"));
  if (!state.comm_live) return; // restored from a saved notebook, so the snapshot stays visible
  const { kernel, context } = state.widget_manager; // undefined in front ends other than JupyterLab and Notebook 7
  const plotlyPromise = loadPlotly(state);
  el.classList.add("lonlab-canvas");
  el.innerHTML = TEMPLATE;
  const query = (selector) => el.querySelector(selector);
  const [frame, plot, aside] = [".frame", ".frame > div", "aside"].map(query);
  const snapshotClass = `lonlab-snapshot-${model.get("state_id")}`;
  el.appendChild(document.createElement("style")).textContent =
    `.${snapshotClass}, .jp-OutputArea-child:has(.${snapshotClass}) { display: none !important; }`;

  let Plotly, snapshotTimer, rendered = {}, renderQueue = Promise.resolve(), isConnected = true;

  const sendMessage = (type, content) => isConnected && state.send({ type, ...content }, {});
  const getRevision = () => state.get("drawing").revision;
  const getSelection = () => (state.get("selection").revision === getRevision() ? state.get("selection") : {});
  const getMaxHeight = () => Math.max(MIN_HEIGHT, window.innerHeight - RESERVED_HEIGHT);

  function parseFigure(availableWidth) {
    const { data, layout } = JSON.parse(state.get("drawing").figure);
    const width = Math.min(layout.width ?? availableWidth, availableWidth);
    const height = Math.min(layout.height ?? 450, getMaxHeight());
    return { data, layout: { ...layout, width, height, autosize: false, uirevision: getRevision() } };
  }

  function selectNode(panel, node) {
    // A 3D scene repeats the click event on every redraw while the mouse button is down.
    if (getSelection().panel === panel && getSelection().node === node) return;
    sendMessage("select", { revision: getRevision(), panel, node });
  }

  function renderStatus() {
    const disconnected = { state: "disconnected", text: `The kernel has ended. ${model.get("run_hint")}` };
    const status = isConnected ? state.get("status") : disconnected;
    el.dataset.state = status.state;
    query("[role=status]").textContent = status.text;
    if (status.fraction == null) query("progress").removeAttribute("value");
    else query("progress").value = status.fraction;
  }

  function handleDisconnect() {
    isConnected = false;
    for (const box of el.closest(".lonlab-explorer")?.querySelectorAll(".lonlab-controls") ?? []) box.inert = true;
    renderStatus();
  }

  async function renderFigure() {
    Plotly ??= await plotlyPromise;
    const selection = getSelection();
    aside.hidden = !selection.html;
    if (selection.html && selection !== rendered.selection) {
      query("section").innerHTML = selection.html;
      Object.assign(query("input"), { value: selection.node, max: selection.nodeCount - 1 });
    }
    const { revision, code } = state.get("drawing");
    const key = [revision, frame.clientWidth, getMaxHeight(), selection.panel, selection.node].join();
    if (!revision || !frame.clientWidth || key === rendered.key) return; // the width is 0 in a hidden tab
    const { data, layout } = parseFigure(frame.clientWidth);
    query(".content").style.height = `${layout.height}px`;
    await Plotly.react(plot, data, layout, model.get("plotly_config"));
    if (selection.html) {
      const highlight = createHighlightTrace(plot._fullData, selection); // the arrays in `data` are base64 encoded
      query("header small").hidden = highlight !== null;
      if (highlight) await Plotly.addTraces(plot, highlight);
    }
    if (!rendered.key) {
      plot.on("plotly_click", ({ points: [{ customdata }] }) => customdata?.length >= 2 && selectNode(...customdata));
    }
    if (query("pre").textContent !== code) query("pre").textContent = code;
    rendered = { key, selection };
  }

  async function saveSnapshot() {
    if (!getRevision()) return;
    const figure = parseFigure(el.clientWidth || SNAPSHOT_WIDTH);
    const { width, height } = figure.layout;
    const url = await (await plotlyPromise).toImage(figure, { format: "png", width, height });
    if (context?.model?.cells) writeSnapshot(context.model, snapshotClass, url);
    else sendMessage("snapshot", { url });
  }

  const scheduleRender = () => (renderQueue = renderQueue.then(renderFigure).catch(console.error));

  function handleNewDrawing() {
    scheduleRender();
    scheduleSnapshot();
  }

  // A snapshot draws the figure a second time, so it is postponed while a job is about to replace the figure.
  function scheduleSnapshot() {
    clearTimeout(snapshotTimer);
    const handleTimeout = () => (el.dataset.state === "working" ? scheduleSnapshot() : saveSnapshot());
    snapshotTimer = setTimeout(handleTimeout, SNAPSHOT_DELAY_MS);
  }

  function scrollIfActive(element) {
    if (el.closest(".lonlab-explorer")?.matches(":hover, :focus-within")) element.scrollIntoView({ block: "nearest" });
  }

  const listeners = {
    comm_live_update: () => state.comm_live || handleDisconnect(),
    "change:drawing": handleNewDrawing,
    "change:selection": () => scheduleRender().then(() => aside.hidden || scrollIfActive(aside)),
    "change:status": () => (renderStatus(), el.dataset.state === "failed" && scrollIfActive(query(".status"))),
  };
  for (const [event, listener] of Object.entries(listeners)) state.on(event, listener);
  // ipywidgets clears comm_live only on a restart, not when the kernel is shut down or replaced.
  const handleKernelStatus = (_, status) => KERNEL_END_STATUSES.includes(status) && handleDisconnect();
  kernel?.statusChanged.connect(handleKernelStatus);
  kernel?.disposed.connect(handleDisconnect);
  query(".cancel").onclick = () => sendMessage("cancel");
  query(".retry").onclick = () => sendMessage("retry");
  query(".close").onclick = () => sendMessage("deselect");
  query(".copy").onclick = () => navigator.clipboard.writeText(query("pre").textContent);
  query("input").onchange = ({ target }) => {
    if (target.value && target.reportValidity()) selectNode(getSelection().panel, target.valueAsNumber);
  };
  query("section").onclick = ({ target }) => {
    const button = target.closest("[data-node]");
    if (button) selectNode(getSelection().panel, Number(button.dataset.node));
  };
  const resizeObserver = new ResizeObserver(scheduleRender);
  resizeObserver.observe(frame);
  window.addEventListener("resize", scheduleRender);
  renderStatus();
  handleNewDrawing();

  return () => {
    for (const [event, listener] of Object.entries(listeners)) state.off(event, listener);
    kernel?.statusChanged.disconnect(handleKernelStatus);
    kernel?.disposed.disconnect(handleDisconnect);
    resizeObserver.disconnect();
    window.removeEventListener("resize", scheduleRender);
    clearTimeout(snapshotTimer);
    Plotly?.purge(plot);
  };
}

export default { render };
