// Choosing pods in the console, with a real kube-apiserver.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { bootNetwork } from "./fleet-network.mjs";
import { box, button, row, Server, shoot } from "./fleet-server.mjs";
import { browserTest, Missing, ROOT, scratch } from "./harness.mjs";
import { rowsOf } from "./shown.mjs";

async function startCluster(machine) {
  const script = join(ROOT, "tests/fleet/console_cluster.py");
  const cluster = machine.spawn(["/usr/bin/python3", "-B", script, join(scratch, "fleet-cluster")], {
    stdio: ["pipe", "pipe", "inherit"],
    env: { ...process.env, PYTHONPATH: join(ROOT, "tests") },
  });
  for await (const line of createInterface(cluster.stdout)) return JSON.parse(line);
  throw new Error("the cluster did not start");
}

async function choosePods(page, machine) {
  const { options, uids } = await startCluster(machine);
  const server = await new Server("pods", options, (...how) => machine.spawn(...how)).start();
  server.origin = `http://127.0.0.1:${await machine.forward(server.port)}`;
  const orders = {};
  const processes = ["train-0", "serve-0"].map((pod, at) => ({
    pid: 7 + at,
    pod,
    pod_uid: uids[pod],
    command: `python ${pod}.py`,
  }));
  for (const node of ["node-a", "node-b"]) {
    function progressOf({ targets }) {
      orders[node] = [...targets.pids, ...targets.pods];
      return { state: "armed" };
    }
    await server.standIn(node, ...(await server.mint("agent", node)), { processes, progressOf });
  }
  async function record() {
    await button(page, "Start").click();
    await page.getByText("Armed 2").waitFor();
    await button(page, "Cancel capture").click();
    await page.getByRole("status").getByText("Cancelled").waitFor();
  }

  await page.goto(server.link());
  await button(page, "Pods").click();
  await page.getByLabel("Namespace").fill("ml");
  await box(page, "Record train-1").check();
  await row(page, "pods", "serve-0").click();
  assert.deepEqual(
    (await rowsOf(page, "processes")).map(({ command }) => command),
    ["python serve-0.py"],
  );
  await box(page, "Record pid 8").check();
  for (const pod of ["train-2", "train-3"]) assert.ok(await box(page, `Record ${pod}`).isDisabled());
  await page.getByText("--pod ml/train-1 --instance node-a:8").waitFor();
  await shoot(page, "pods");
  await record();
  assert.deepEqual(orders, { "node-a": [8], "node-b": [uids["train-1"]] });

  await page.goBack();
  await button(page, "Clear").click();
  await page.getByLabel("Label selector").fill("app in (");
  await page.getByRole("alert").getByText("unable to parse").waitFor();
  await page.getByLabel("Label selector").fill("app in (trainer)");
  await page.getByText("4 pods").waitFor();
  await button(page, "Record by this selector").click();
  await page.getByText("--namespace ml --selector 'app in (trainer)'").waitFor();
  await shoot(page, "selector");
  await record();
  assert.deepEqual(orders, { "node-a": [uids["train-0"]], "node-b": [uids["train-1"]] });
  await page.getByText("node-c: no agent has connected").waitFor();
  await page.getByText("pod ml/train-3 is left out").waitFor();
}

browserTest("pods are chosen by name, by process and by selector", async (page) => {
  if (!existsSync(join(ROOT, ".deps/servers/bin/kube-apiserver")))
    throw new Missing("`make test` installs kube-apiserver");
  const [machine] = await bootNetwork("cluster");
  await choosePods(page, machine).finally(() => machine.halt());
});
