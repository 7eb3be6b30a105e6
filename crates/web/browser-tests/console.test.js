import assert from "node:assert/strict";
import { test } from "node:test";
import { Desk, copied, downloaded, shows } from "./harness.js";

/** @param {string} kind @param {object} more */
function record(kind, more) {
  const ends = { src_ip: "10.0.0.1", src_port: 4000, dest_ip: "192.0.2.1", dest_port: 80, proto: "TCP" };
  return { timestamp: "2024-01-31T12:00:00.000000+0000", event_type: kind, flow_id: 1, ...ends, ...more };
}

/** @param {number} sid */
const alert = (sid) => record("alert", { alert: { signature_id: sid, signature: `Rule ${sid}`, severity: 2 } });

test("the inbox is worked through by keyboard", async (t) => {
  const page = await new Desk(t).startDemo();
  await page.keyboard.type("js");
  await shows(page, ".group[aria-current]:has-text('Root shell') .star[aria-pressed=true]", 1);
  await page.keyboard.press("c");
  await page.getByLabel("Comment").fill("Laptop taken off the network");
  await page.keyboard.press("Enter");
  await page.getByText("1 comment").waitFor();

  await page.keyboard.type("xjxe");
  await shows(page, ".group", 3);
  await page.keyboard.press("z");
  await shows(page, ".group", 5);
  await page.keyboard.type("*e");
  await page.getByText("The inbox is empty").waitFor();

  await page.reload();
  await page.getByRole("link", { name: "Starred" }).click();
  await shows(page, ".group", 1);
  await page.keyboard.press("Enter");
  await page.getByText("Laptop taken off the network").waitFor();
  await page.keyboard.press("u");
  await shows(page, ".group.archived", 1);
});

test("an alert shows its rule, payload, flow, packets and suppression", async (t) => {
  const page = await new Desk(t).startDemo();
  await page.getByRole("link", { name: "Script asks for a program" }).click();
  assert.match(await page.getByLabel("Rule text").innerText(), /^alert http .*sid:9000002;/);
  assert.match(await page.getByLabel("Payload as text").innerText(), /^GET \/%73etup.exe HTTP\/1.1\n/);
  assert.match(await page.getByLabel("Payload in hex").innerText(), /^0000 {2}47 45 54 20/);
  assert.deepEqual((await page.locator(".related .badge").allInnerTexts()).sort(), [
    "alert",
    "fileinfo",
    "flow",
    "http",
  ]);
  await shows(page, ".event:has-text('updates.bad.example 203.0.113.66')", 1);
  const line = await copied(page, page.locator(".copy button").first());
  assert.equal(line, "suppress gen_id 1, sig_id 9000002, track by_src, ip 192.168.1.20");
  const packets = (await downloaded(page, "Download packets")).toString("latin1");
  assert.ok(
    packets.startsWith("\xd4\xc3\xb2\xa1") && packets.includes("not really a program") && !packets.includes("uid=0"),
  );
});

test("the overview leads to a search that can be shared and exported", async (t) => {
  const desk = new Desk(t);
  const page = await desk.startDemo();
  await page.keyboard.press("2");
  await page.getByRole("link", { name: "DEMO Port scan" }).and(page.locator(".ranking a")).click();
  await shows(page, ".group", 1);
  await page.keyboard.press("2");
  await page.getByRole("img", { name: "Events" }).locator("g").first().click();
  await page.getByText("No alerts in this span").first().waitFor();

  await page.keyboard.press("3");
  await page.getByPlaceholder("Search all events").fill("192.168.1.0/24 type:dns example");
  await page.keyboard.press("Enter");
  await shows(page, ".event", 2);
  const colleague = await desk.open(await copied(page, page.getByRole("button", { name: "Copy link" })));
  await shows(colleague, ".event:has-text('news.example')", 2);
  assert.equal(JSON.parse((await downloaded(colleague, "JSON")).toString()).length, 2);
  assert.equal((await downloaded(colleague, "CSV")).toString().trim().split("\r\n").length, 3);

  await colleague.getByPlaceholder("Search all events").fill("port:http");
  await colleague.keyboard.press("Enter");
  assert.match(await colleague.getByRole("alert").innerText(), /needs a number/);
});

test("markup in a host name stays text on every screen", async (t) => {
  const markup = `<img src=x onerror="document.title='run'"><script>alert(1)</script>`;
  const http = { hostname: markup, url: "/\u202eexe.txt" };
  const desk = new Desk(t);
  const about = {
    signature_id: 1,
    signature: markup,
    references: ["javascript:alert(1)"],
    metadata: { [markup]: [markup] },
  };
  desk.log(record("stats", { flow_id: undefined, host: markup, stats: { uptime: 1 } }), record("http", { http }));
  desk.log(record("alert", { app_proto: "http", http, alert: about, payload: btoa(markup) }));
  const page = await desk.start("--eve", "eve.json");
  /** @param {string} selector */
  const staysText = async (selector) => {
    assert.ok((await page.locator(`main:not([aria-busy]) ${selector}`).first().innerText()).includes(markup));
    assert.equal(await page.locator("main :is(img, script, a:not([href^='#/']))").count(), 0);
  };
  await staysText(".details");
  assert.match(await page.locator(".details").innerText(), /\/\\u202eexe.txt$/);
  for (const [key, selector] of [
    ["Enter", ".related summary"],
    ["2", ".ranking a"],
    ["3", ".event .title"],
    ["4", "h1"],
  ]) {
    await page.keyboard.press(key);
    await staysText(selector);
  }
});

test("a running sensor's alerts and health arrive, and a stopped console is noticed", async (t) => {
  const desk = new Desk(t);
  const page = await desk.start("--follow", "eve.json");
  await page.getByText("waiting for").waitFor();
  desk.log(alert(1));
  await shows(page, ".group", 1);
  const stats = { uptime: 10, decoder: { pkts: 900, bytes: 1_250_000 }, capture: { kernel_drops: 100 } };
  desk.log(alert(2), record("stats", { stats }));
  await page.getByRole("button", { name: "2 new events" }).click();
  await shows(page, ".group", 2);
  await page.keyboard.press("4");
  await shows(page, ".ranking li:has-text('The capture ring was full')", 1);
  assert.deepEqual((await page.locator(".tiles strong").allInnerTexts()).slice(0, 3), ["1 Mb/s", "1.19 MiB", "10%"]);
  await desk.stop();
  await page.getByText("The console does not answer").waitFor();
});

test("a cluster's sensors are listed, and one that falls silent is flagged with no reload", async (t) => {
  const desk = new Desk(t);
  const page = await desk.start();
  await page.goto(`${desk.url}#/health`);
  await page.getByText("No sensor has reported").waitFor();
  const rules = { version: "5d41402abc4b", loaded: 46000, failed: 0, refusal: null };
  const status = { interval: 600, packets: 980, lost: 20, alerts: 3, rules, spool: { waiting: 7, discarded: 0 } };
  const refusal = { version: "7d793037a076", reason: "<b>2 rules</b> failed" };
  desk.hear({ ...status, sensor: "east", stopped: true }, 7200);
  desk.hear({ ...status, sensor: "north" }, 0);
  desk.hear({ ...status, sensor: "<i>south</i>", rules: { ...rules, version: null, refusal } }, 0);
  await shows(page, "tbody tr", 3);
  const north = await page.locator("tr:has-text('north') td").allInnerTexts();
  assert.deepEqual(north.slice(3), ["5d41402abc4b", "46,000", "1,000", "2%", "3", "7", "0"]);
  await shows(page, "tr:has-text('<i>south</i>'):has-text('Refused 7d793037a076: <b>2 rules</b> failed')", 1);
  assert.equal(await page.getByRole("alert").count(), 0);

  desk.hear({ ...status, sensor: "north" }, 3600);
  await page.getByText("1 sensor fell silent.").waitFor();
  assert.deepEqual(await page.locator("tbody .badge").allInnerTexts(), ["silent", "stopped", "running"]);
  await page.screenshot({ path: "/tmp/hubtry/shot.png" });
});

test("a token is asked for, and then opens the link that was shared", async (t) => {
  const desk = new Desk(t);
  desk.log(alert(1), alert(2));
  desk.append("token", "\ufeffcorrect-horse-battery\r\n");
  const page = await desk.start("--eve", "eve.json", "--token-file", "token");
  await page.goto(`${desk.url}#/inbox?q=rule:2`);
  await page.reload();
  for (const [token, outcome] of [
    ["wrong", "That token was refused"],
    ["correct-horse-battery", "Rule 2"],
  ]) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await page.getByText(outcome).waitFor();
  }
  assert.equal(JSON.parse((await downloaded(page, "JSON")).toString()).length, 1);
});
