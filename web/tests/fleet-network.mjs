// Machines made of namespaces, on a switch of their own. Nothing is changed in this machine's network.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { Missing } from "./harness.mjs";

// It accepts on a socket of our namespace, and connects in its own.
const RELAY = `process.on("message", (port, listener) => listener.on("connection", (outer) => {
  const inner = require("net").connect(port, "127.0.0.1");
  require("stream").pipeline(outer, inner, outer, () => {});
}))`;

class Machine {
  /** All its processes end with the first, which reads our pipe and so ends with us. */
  static async boot(name, address) {
    const kinds = ["--net", "--uts", "--pid", "--fork", "--mount-proc"];
    const first = spawn("unshare", [...kinds, "sh", "-c", `hostname ${name} && echo && exec cat`], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    const ended = once(first, "exit");
    const [said] = await Promise.race([once(first.stdout, "data"), ended]);
    if (!Buffer.isBuffer(said)) throw new Missing("making namespaces needs root");
    return Object.assign(new Machine(), { name, address, first, ended });
  }

  ip(...lines) {
    execFileSync("nsenter", ["-t", `${this.first.pid}`, "--net", "ip", "-batch", "-"], {
      input: lines.join("\n"),
    });
  }

  /** The words that run a command on it. */
  get enter() {
    const { pid } = this.first;
    return ["nsenter", "-t", `${pid}`, "--net", "--uts", "--mount", `--pid=/proc/${pid}/ns/pid_for_children`];
  }

  spawn(words, options) {
    const [program, ...rest] = [...this.enter, ...words];
    return spawn(program, rest, options);
  }

  /** Gives a port of our loopback that leads to this one of its own. */
  async forward(port) {
    const listener = createServer().listen(0, "127.0.0.1");
    await once(listener, "listening");
    const own = listener.address().port;
    const relay = this.spawn([process.execPath, "-e", RELAY], {
      stdio: ["ignore", "inherit", "inherit", "ipc"],
    });
    await new Promise((sent) => relay.send(port, listener, sent));
    listener.close();
    return own;
  }

  halt() {
    this.first.stdin.end();
    return this.ended;
  }
}

/** The first holds the switch, and a veth pair joins each of the others to it. */
export async function bootNetwork(...names) {
  const machines = await Promise.all(names.map((name, at) => Machine.boot(name, `10.0.0.${at + 1}`)));
  const [centre, ...others] = machines;
  centre.ip("link add eth0 type bridge");
  for (const [at, { first }] of others.entries())
    centre.ip(`link add port${at} up master eth0 type veth peer name eth0 netns ${first.pid}`);
  for (const one of machines)
    one.ip(`address add ${one.address}/24 dev eth0`, "link set eth0 up", "link set lo up");
  return machines;
}
