// Starts Chromium so that it trusts the gateway, asks nothing of anybody by itself, and keeps its sandbox where it can.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { BROWSER_POLICY, BROWSER_PROFILE, CHROMIUM } from "../../contract/guest/desktop.ts";
import { messageOf, unless } from "../../lib/system-errors.ts";
import { runTool, SCRATCH, startAsUser } from "../programs.ts";
import { type Devtools, devtoolsOn } from "./devtools.ts";

const AUTHORITIES = "/etc/berth/ca.crt";
/** For services that have no switch. Chromium refuses this port itself, so nothing is dialled. */
const NOWHERE = "http://localhost:1";

const UNWANTED_FEATURES = [
  ["OptimizationHints", "OptimizationGuideModelDownloading", "AutofillServerCommunication", "MediaRouter"],
  ["Translate", "NetworkTimeServiceQuerying", "AimEnabled", "PreconnectToSearch"],
].flat();

const FLAGS = [
  ["--remote-debugging-pipe", `--user-data-dir=${BROWSER_PROFILE}`, `--disk-cache-size=${64 * 1024 * 1024}`],
  ["--no-first-run", "--no-default-browser-check", "--hide-crash-restore-bubble", "--password-store=basic"],
  ["--disable-gpu", "--disable-smooth-scrolling", "--log-level=3", "--enable-aggressive-domstorage-flushing"],
  // A page must go on working behind a terminal.
  ["--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding"],
  ["--disable-background-networking", "--disable-component-update", "--disable-domain-reliability", "--no-pings"],
  ["--disable-sync", "--disable-breakpad", "--disable-component-extensions-with-background-pages"],
  ["--disable-field-trial-config", `--disable-features=${UNWANTED_FEATURES.join(",")}`],
  ["gaia-url", "gcm-checkin-url", "gcm-registration-url", "gcm-mcs-endpoint"].map((name) => `--${name}=${NOWHERE}`),
  [`--component-updater=url-source=${NOWHERE}`],
].flat();

const POLICY = {
  NewTabPageLocation: "about:blank",
  DefaultSearchProviderEnabled: false,
  BrowserSignin: 0,
  // The flags that lead nowhere would put a warning over every page.
  CommandLineFlagSecurityWarningsEnabled: false,
  // It would keep what a person typed where the agent can read it.
  PasswordManagerEnabled: false,
  AutofillAddressEnabled: false,
  AutofillCreditCardEnabled: false,
  SafeBrowsingProtectionLevel: 0,
  SpellcheckEnabled: false,
  AlternateErrorPagesEnabled: false,
  NetworkPredictionOptions: 2,
  MetricsReportingEnabled: false,
  // The gateway answers names, and carries only TCP.
  DnsOverHttpsMode: "off",
  DNSInterceptionChecksEnabled: false,
  QuicAllowed: false,
};

/** With a language here, a text field makes it download a dictionary, whatever the policy says. */
const FIRST_PREFERENCES = JSON.stringify({ spellcheck: { dictionary: "", dictionaries: [] } });
const FIRST_PROFILE = 'mkdir -p "$1" && cd "$1" && { [ -e Preferences ] || echo "$2" >Preferences; }';

async function prepare(): Promise<void> {
  await runTool(["sh", "-c", `umask 077; ${FIRST_PROFILE}`, "sh", `${BROWSER_PROFILE}/Default`, FIRST_PREFERENCES]);
  const pem = (await unless("ENOENT", readFile(AUTHORITIES, "utf8"))) ?? "";
  const certificates = Array.from(pem.matchAll(/BEGIN CERTIFICATE-----([^-]+)/g), ([, body = ""]) => body);
  await mkdir(dirname(BROWSER_POLICY), { recursive: true });
  const CACertificates = certificates.map((body) => body.replace(/\s/g, ""));
  await writeFile(BROWSER_POLICY, JSON.stringify({ ...POLICY, CACertificates }, null, 2));
  // A disk that was snapshotted or forked holds the lock of a browser on "another computer".
  for (const name of ["Lock", "Socket", "Cookie"]) await rm(`${BROWSER_PROFILE}/Singleton${name}`, { force: true });
}

/** Moves the pipes to where Chromium expects them. */
const ON_PIPES = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"];

/** Chromium's sandbox stands on these namespaces. Only the kernel's refusal of them turns it off. */
async function sandboxFlags(): Promise<string[]> {
  try {
    await runTool(["unshare", "--user", "--pid", "--net", "true"]);
    return [];
  } catch (error) {
    if (!messageOf(error).includes("unshare: unshare failed")) throw error;
    console.error("this machine cannot give Chromium a sandbox, so it runs without one");
    return ["--no-sandbox"];
  }
}

export async function launch(): Promise<Devtools> {
  await prepare();
  // What it leaves in these would pile up on the disk, or show in every diff.
  const places = [`TMPDIR=${SCRATCH}`, `CHROME_CONFIG_HOME=${SCRATCH}`, `XDG_CACHE_HOME=${BROWSER_PROFILE}/cache`];
  const argv = [...ON_PIPES, "env", ...places, CHROMIUM, ...FLAGS, ...(await sandboxFlags()), "about:blank"];
  const { stdin, stdout } = startAsUser(argv, ["pipe", "pipe", "inherit"]);
  if (!stdin || !stdout) throw new Error("Chromium has no pipes");
  const devtools = devtoolsOn(stdin, stdout);
  await devtools
    .to()("Browser.getVersion")
    .catch((cause: unknown) => Promise.reject(new Error("Chromium did not start", { cause })));
  return devtools;
}
