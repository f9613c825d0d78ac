// From the form to the report: a server and two agents in namespaces of their own, over TLS, on a real job.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { bootNetwork } from "./fleet-network.mjs";
import { box, button, row, Server, shoot } from "./fleet-server.mjs";
import { browserTest, dependency, GPUTAP, ROOT, scratch } from "./harness.mjs";
import { assertShows, card, rowsOf } from "./shown.mjs";

const STEPS = 6;
const [CERTIFICATE, KEY] = ["certificate", "key"].map((name) => join(scratch, `fleet-${name}.pem`));

async function startServer(machine) {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gputap -addext";
  const names = `subjectAltName=IP:${machine.address},IP:127.0.0.1`;
  execFileSync("openssl", [...request.split(" "), names, "-out", CERTIFICATE, "-keyout", KEY], {
    stdio: "pipe",
  });
  const options = ["--listen", "0.0.0.0", "--tls-cert", CERTIFICATE, "--tls-key", KEY];
  const server = await new Server("capture", options, (...how) => machine.spawn(...how)).start();
  server.origin = `https://127.0.0.1:${await machine.forward(server.port)}`;
  return server;
}

async function startAgent(machine, server, url) {
  const [GPUTAP_TOKEN] = await server.mint("agent", machine.name);
  const words = [
    "agent",
    "--server",
    url,
    "--ca-file",
    CERTIFICATE,
    "--state",
    `${server.state}-${machine.name}`,
  ];
  machine.spawn([GPUTAP, ...words], { stdio: "ignore", env: { ...process.env, GPUTAP_TOKEN } });
}

/** Once it has taken a step. `steps` goes on growing with what it prints. */
async function startRank(machine, rank, master) {
  const words = `--nnodes 2 --node-rank ${rank} --master-addr ${master.address} lagging_job.py`.split(" ");
  const torchrun = [dependency("torch/bin/torchrun"), ...words];
  const job = machine.spawn(["env", "-C", join(ROOT, "tests/fleet"), ...torchrun], {
    stdio: ["ignore", "pipe", "pipe"],
    env: { ...process.env, GLOO_SOCKET_IFNAME: "eth0", OMP_NUM_THREADS: "1", TMPDIR: scratch },
  });
  const complaints = text(job.stderr);
  const steps = [];
  const lines = createInterface(job.stdout).on(
    "line",
    (line) => line.startsWith("{") && steps.push(JSON.parse(line)),
  );
  const takesAStep = () => Promise.race([once(lines, "line"), complaints.then(assert.fail)]);
  while (!steps.length) await takesAStep();
  return { steps, takesAStep };
}

/** Each step is found in the job's own log by its loss. Gives the job's numbers for them. */
function assertStepsAreTheJobs(reported, shown, job) {
  assert.equal(reported.length, STEPS);
  return reported.map(({ loss, duration_ns }, at) => {
    const { step, ended_ns } = job.steps.find((one) => Math.abs(one.loss - loss) < 1e-7);
    const earlier_ns = job.steps[step - 1].ended_ns;
    assert.ok(
      duration_ns >= ended_ns[0] - earlier_ns[1] && duration_ns <= ended_ns[1] - earlier_ns[0],
      `step ${step}`,
    );
    assertShows(shown[at].duration, duration_ns);
    assertShows(shown[at].loss, loss);
    return step;
  });
}

async function recordByTheForm(page, server, jobs) {
  await page.goto(server.link());
  for (const node of ["node-a", "node-b"]) {
    await row(page, "nodes", node).click();
    await card(page, `Processes on ${node}`).locator("[data-row]", { hasText: "torchrun" }).click();
  }
  const [, worker] = await rowsOf(page, "processes");
  assert.deepEqual([worker.pid, worker.rank], [`${jobs[1].steps[0].pid}`, "1"]);
  await box(page, "shapes").check();
  await button(page, "Iterations").click();
  await page.getByRole("spinbutton", { name: "Iterations" }).fill(`${STEPS}`);
  await page.getByLabel("Name", { exact: true }).fill("Why is training slow?");
  await shoot(page, "record");
  await button(page, "Start").click();
  await card(page, "2 nodes").or(card(page, "Headline")).waitFor();
  await shoot(page, "progress");

  await page.getByText("The others wait for rank 1 on node-b").waitFor();
  await page.getByText(/^clocks ±/).waitFor();
  await shoot(page, "report");
  const id = new URLSearchParams(page.url().split("?")[1]).get("profile");
  const reply = await page.request.get(`${server.origin}/api/v1/profiles/${id}/report`, {
    headers: { Authorization: `Bearer ${server.token}` },
    failOnStatusCode: true,
  });
  const { processes } = await reply.json();
  const numbers = [];
  for (const [rank, job] of jobs.entries()) {
    await job.takesAStep();
    const index = processes.findIndex((one) => one.rank === rank);
    const { pid, host, steps } = processes[index];
    assert.deepEqual([pid, host], [job.steps[0].pid, ["node-a", "node-b"][rank]]);
    await page.goto(`${server.origin}/#/steps?profile=${id}&process=${index}&steps.sort=index`);
    await page.locator(".picker", { hasText: `rank ${rank}` }).waitFor();
    numbers.push(assertStepsAreTheJobs(steps, await rowsOf(page, "steps"), job));
  }
  const consecutive = Array.from({ length: STEPS }, (_, at) => numbers[0][0] + at);
  assert.deepEqual(numbers, [consecutive, consecutive]);

  await page.getByRole("link", { name: "Why is training slow?" }).click();
  for (const { state, clock } of await rowsOf(page, "progress"))
    assert.match(`${state} ${clock}`, /^Done ±\d/);
  await shoot(page, "capture");
}

/** The command that the form offers, for a process of node-b that is gone. */
async function recordByTheCommand(page, server, jobs) {
  await page.goto(
    `${server.origin}/#/record?targets=node-a:${jobs[0].steps[0].pid};node-b:99999&seconds=0.5&name=it's+half`,
  );
  const command = await page.locator(".command code").textContent();
  const env = { PATH: `${dirname(GPUTAP)}:${process.env.PATH}`, GPUTAP_TOKEN: server.token };
  execFileSync("sh", ["-c", `${command} --ca-file "$0"`, CERTIFICATE], { env, stdio: "pipe" });
  await page.keyboard.press("2");
  await row(page, "history", "Partial: 1 missing").waitFor();
  await shoot(page, "history-real");
  await page.getByRole("link", { name: "it's half" }).click();
  await page.getByRole("heading", { name: "Rank 0" }).waitFor();
  await page.getByText("This report lacks 1 of 2 nodes: node-b.").waitFor();
  await shoot(page, "report-partial");
  await page.getByRole("link", { name: "See why" }).click();
  assert.match((await rowsOf(page, "progress"))[0].error, /99999/);
  await shoot(page, "capture-partial");
}

browserTest(
  "two nodes record a PyTorch job from the form, and the report's numbers are the job's",
  async (page) => {
    const machines = await bootNetwork("server", "node-a", "node-b");
    try {
      const [centre, ...nodes] = machines;
      const server = await startServer(centre);
      for (const node of nodes) await startAgent(node, server, `https://${centre.address}:${server.port}`);
      const jobs = await Promise.all(nodes.map((node, rank) => startRank(node, rank, nodes[0])));
      await recordByTheForm(page, server, jobs);
      await recordByTheCommand(page, server, jobs);
      for (const job of jobs) await job.takesAStep();
    } finally {
      await Promise.all(machines.map((machine) => machine.halt()));
    }
  },
  { ignoreHTTPSErrors: true },
);
