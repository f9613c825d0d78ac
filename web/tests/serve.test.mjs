import assert from "node:assert/strict";
import { browserTest, fixture, gputap, serve } from "./harness.mjs";

const TRAINING = fixture("format-1-h100-train");

browserTest("the page opens with the text report's first sentence", async (page) => {
  const [first] = (await gputap("report", TRAINING)).split("\n");
  assert.match(first, /GPU/);
  await page.goto(await serve(TRAINING));
  await page.getByText(first).first().waitFor();
});
