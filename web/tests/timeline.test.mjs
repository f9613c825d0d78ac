// The timeline on a written trace, whose answers can be worked out by reading it.

import assert from "node:assert/strict";
import { browserTest, serve } from "./harness.mjs";
import { Timeline, writeTrace } from "./timeline-driver.mjs";

const MARKUP = "<img src=x onerror=alert(1)>";
const [STREAM, PYTHON, OPERATORS] = ["0.stream.0.7", "0.python.1", "0.operators.1"];
const US = 1000;
const START = { from: 0, to: 10_000 * US };
const RARE_US = 200_095;

const host = (cat, name, ts, dur, args) => ({ ph: "X", cat, name, ts, dur, pid: 1, tid: 1, args });
const kernel = (name, ts, dur, args) => ({
  ph: "X",
  cat: "kernel",
  name,
  ts,
  dur,
  pid: 0,
  tid: 7,
  args: { device: 0, stream: 7, ...args },
});
const counter = (ts, value) => ({ ph: "C", name: "queue", pid: 1, ts, args: { length: value } });

const WRITTEN = writeTrace("timeline.json", [
  ...Array.from({ length: 6 }, (_, at) =>
    host("python_function", `train.py(${at + 1}): outer${at}`, at, 9000 - 2 * at),
  ),
  host("python_function", "data.py(20): load_batch", 100, 1800),
  host("python_function", "model.py(42): grow_cache", 2000, 2000),
  host("cpu_op", "aten::empty", 2100, 1800, { "External id": 1 }),
  host("cuda_runtime", "cudaMalloc", 2200, 1600, { "External id": 1, correlation: 1 }),
  host("python_function", "model.py(50): forward", 5000, 1000),
  host("cpu_op", "aten::mm", 5100, 800, { "External id": 2, note: MARKUP }),
  host("cuda_runtime", "cudaLaunchKernel", 5200, 500, { "External id": 2, correlation: 2 }),
  kernel(MARKUP, 6000, 2000, { "External id": 2, correlation: 2, grid: [4, 2, 1] }),
  ...Array.from({ length: 4000 }, (_, at) => kernel("filler", 10_000 + 100 * at, 90)),
  kernel("ncclKernel_AllReduce", RARE_US, 1),
  counter(0, 3),
  counter(5000, 12),
]);

const near = (actual, expected, slack) =>
  assert.ok(Math.abs(actual - expected) <= slack, `${actual} is not ${expected}`);

browserTest("from a cudaMalloc, a marker leads to the Python function that called it", async (page) => {
  const timeline = await Timeline.open(page, WRITTEN);
  await timeline.press("/");
  await page.keyboard.type("cudaMalloc");
  await timeline.press("Enter", "Escape");
  await timeline.shows("cudaMalloc");
  await timeline.press("m");
  assert.equal((await timeline.params()).marks, String(2200 * US));

  await timeline.lane(PYTHON).getByRole("button", { name: "Python", expanded: false }).click();
  const onMarker = await timeline.point(2200 * US, PYTHON, 6);
  for (const [x, y] of [onMarker, await timeline.point(2200 * US, STREAM)])
    assert.ok((await timeline.colors([x - 1, y], 3)).includes(await timeline.token("alert")));
  await page.mouse.click(...onMarker);
  await timeline.shows("grow_cache (model.py:42)");
  assert.equal(await timeline.fact("Duration"), "2.00 ms");
});

browserTest("a kernel's name is text, and its details lead back to Python", async (page) => {
  const timeline = await Timeline.open(page, WRITTEN, START);
  const onKernel = await timeline.point(7000 * US, STREAM);
  await page.mouse.move(...onKernel);
  await timeline.tooltip.getByText(MARKUP).waitFor();
  await page.mouse.click(...onKernel);
  await timeline.shows(MARKUP);
  assert.equal(await timeline.fact("Grid"), "4 × 2 × 1");
  assert.deepEqual(await timeline.links("Comes from"), ["cudaLaunchKernel", "aten::mm"]);
  assert.equal((await timeline.links("Python stack"))[0], "forward (model.py:50)");

  // The arrow from the launch is all that crosses the heading between them.
  const heading = await timeline.point(5600 * US, "0.thread.1");
  const isCrossed = async () => (await timeline.colors(heading, 60)).some((color) => color < "#80");
  assert.ok(await isCrossed());

  await timeline.panel.getByRole("link", { name: "aten::mm" }).click();
  await timeline.shows("aten::mm");
  assert.equal(await timeline.fact("note"), MARKUP);
  await timeline.panel.getByRole("link", { name: "forward" }).click();
  await timeline.shows("forward");
  await timeline.lane(PYTHON).getByRole("button", { expanded: true }).waitFor();
  await page.goBack();
  await timeline.shows("aten::mm");

  await timeline.press("Escape");
  assert.ok(!(await isCrossed()));
  await timeline.press("r");
  await timeline.panel.getByRole("cell", { name: MARKUP }).waitFor();
  await timeline.search.fill("l");
  await page.locator(".search-names").getByText(MARKUP).waitFor();
  assert.equal(await page.locator("img").count(), 0);
});

browserTest("the wheel, a drag, the keys and the overview move the view", async (page) => {
  const timeline = await Timeline.open(page, WRITTEN, { from: 100_000 * US, to: 200_000 * US });
  await page.emulateMedia({ reducedMotion: null });
  const pivot = await timeline.point(130_000 * US, STREAM);
  await page.mouse.move(...pivot);
  await page.mouse.wheel(0, -200);
  await page.getByText("60.7 ms").waitFor();
  near((await timeline.point(130_000 * US, STREAM))[0], pivot[0], 1);

  await page.emulateMedia({ reducedMotion: "reduce" });
  await timeline.drag(pivot, [pivot[0] + 200, pivot[1]]);
  near((await timeline.point(130_000 * US, STREAM))[0], pivot[0] + 200, 1);

  for (const [key, part, sign] of [
    ["w", "length", -1],
    ["d", "from", 1],
    ["a", "from", -1],
    ["s", "length", 1],
  ]) {
    const before = await timeline.view();
    await timeline.press(key);
    assert.equal(Math.sign((await timeline.view())[part] - before[part]), sign, key);
  }

  await timeline.press("0");
  const whole = await timeline.view();
  assert.deepEqual([whole.from, whole.to], [0, 409_990 * US]);
  const { y } = await page.locator(".overview-strip").boundingBox();
  const above = async (us) => [(await timeline.point(us * US, STREAM))[0], y + 10];
  const [first, second, third] = [await above(100_000), await above(150_000), await above(250_000)];
  await timeline.drag(first, second);
  near((await timeline.view()).from, 100_000 * US, 2000 * US);
  await timeline.drag([second[0] - 9, y + 10], [third[0] - 9, y + 10]);
  near((await timeline.view()).from, 200_000 * US, 2000 * US);
  near((await timeline.view()).length, 50_000 * US, 3000 * US);
});

browserTest("the keyboard walks events and matches, and works the tracks", async (page) => {
  const timeline = await Timeline.open(page, WRITTEN, START);
  for (const [key, name] of [
    ["ArrowDown", MARKUP],
    ["ArrowDown", "aten::mm"],
    ["ArrowLeft", "aten::empty"],
    ["ArrowDown", "cudaMalloc"],
    ["ArrowRight", "cudaLaunchKernel"],
    ["ArrowUp", "aten::mm"],
    ["f", "aten::mm"],
    ["ArrowLeft", "aten::empty"], // out of view
  ]) {
    await timeline.press(key);
    await timeline.shows(name);
  }
  await timeline.press("i");
  await page.locator(`.stage-fixed [data-lane="${OPERATORS}"]`).waitFor();
  await timeline.lane("0.thread.1").getByRole("button").press("Enter");
  await timeline.lane(PYTHON).waitFor({ state: "detached" });
  const { pin, shut } = await timeline.params();
  assert.deepEqual([pin, shut], [OPERATORS, "0.thread.1"]);

  await timeline.follow({});
  await timeline.search.fill("ATEN::");
  await page.getByText("2 matches").waitFor();
  for (const [key, name] of [
    ["Enter", "aten::empty"],
    ["Enter", "aten::mm"],
    ["Shift+Enter", "aten::empty"],
    ["Shift+Enter", "aten::mm"],
  ]) {
    await timeline.press(key);
    await timeline.shows(name);
  }
  await page.getByText("wrapped around").waitFor();
  await timeline.search.fill("nothing of the kind");
  await page.getByText("No match").waitFor();
});

browserTest(
  "a rare event shows in its class's colour when zoomed out, in both themes, on a dense screen",
  async (page) => {
    const timeline = await Timeline.open(page, WRITTEN, { from: 0, to: 409_990 * US });
    const [x, y] = await timeline.point(RARE_US * US, STREAM);
    const colors = [];
    for (const _ of ["dark", "light"]) {
      colors.push(await timeline.token("comm"));
      assert.equal(
        (await timeline.colors([x - 4, y], 20)).filter((color) => color === colors.at(-1)).length,
        4,
      );
      await timeline.press("t");
    }
    assert.notEqual(colors[0], colors[1]);
    await page.mouse.move(x + 1, y);
    await timeline.tooltip.getByText("ncclKernel_AllReduce").waitFor();
    await page.mouse.move(x + 50, y);
    await timeline.tooltip.getByText(/\d events/).waitFor();
    const queue = await page.locator(".lane", { hasText: "queue" }).getAttribute("data-lane");
    for (const [us, value] of [
      [2500, "3"],
      [9000, "12"],
    ]) {
      await page.mouse.move(...(await timeline.point(us * US, queue)));
      await timeline.tooltip.getByText(value, { exact: true }).waitFor();
    }
  },
  { deviceScaleFactor: 2, colorScheme: "dark" },
);

browserTest("late tiles, failed tiles and a wrong URL leave the timeline usable", async (page) => {
  const timeline = await Timeline.open(page, WRITTEN, START);
  const [x, y] = await timeline.point(7500 * US, STREAM);
  const tiles = /timeline\/tile/;
  await page.route(tiles, () => {});
  await page.mouse.move(x, y + 200);
  const late = page.waitForRequest(tiles);
  await page.evaluate(() => (location.hash = "#/timeline?from=6500000&to=7000000&at=top"));
  await late;
  await page.locator('.stage[data-state="loading"]').waitFor();
  assert.deepEqual(await timeline.colors([x + 20, y]), [await timeline.token("compute")]);

  const cancelled = page.waitForEvent("requestfailed");
  await page.route(tiles, (route) => route.fulfill({ status: 500, json: { error: "the disk is gone" } }));
  await page.evaluate(() => (location.hash = "#/timeline?from=100000&to=101000&at=top"));
  assert.match((await cancelled).failure().errorText, /ABORTED/);
  await page.getByRole("alert").getByText("the disk is gone").waitFor();
  await page.unroute(tiles);
  await page.getByRole("button", { name: "Try again" }).click();
  await timeline.settled();

  // A URL that names what is not there.
  const wrong = {
    from: "x",
    to: -5,
    pin: "9.gpu x",
    open: "7",
    marks: "NaN 1e999",
    range: "5 1",
    at: "3.x y",
  };
  await timeline.follow({ ...wrong, track: STREAM, event: 1e9 });
  await timeline.lane(STREAM).waitFor();
  await timeline.panel.getByRole("alert").waitFor();
});

browserTest("a span of more nanoseconds than a number holds is said to be too long", async (page) => {
  const path = writeTrace("stray.json", [host("cpu_op", "stray", 1, 5), kernel("late", 1.7e15, 5)]);
  await page.goto(`${await serve(path)}#/timeline`);
  await page.getByText("more than 104 days").waitFor();
});
