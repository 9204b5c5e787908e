/** Imports go one way. Each rule gives the reason that a failing check prints. */
const only = (name, comment, from, allowed) => ({
  name,
  comment,
  severity: "error",
  from: { path: `^${from}/`, pathNot: "\\.test\\.ts$" },
  to: { path: "^(src|sdk|test|bench)/", pathNot: [`^${from}/`, ...allowed] },
});

const CONTRACT = "^src/contract/";
const LIB = "^src/lib/";
const HOST_INTERFACE = "^src/host/interface/";

module.exports = {
  forbidden: [
    only("contract", "Every other part speaks the contract, so it depends on none of them.", "src/contract", []),
    only("lib", "Building blocks know nothing of the product's parts.", "src/lib", [CONTRACT]),
    only("guest", "The agent runs inside an untrusted machine and carries no host code.", "src/guest", [CONTRACT, LIB]),
    only("desktop", "It runs inside an untrusted machine and carries no host code.", "src/desktop", [CONTRACT, LIB]),
    only("gateway", "The gateway reads hostile bytes, so it holds no privileged code.", "src/gateway", [CONTRACT, LIB]),
    only("eval", "An eval worker runs users' code, so it holds no privileged code.", "src/eval", [CONTRACT, LIB]),
    only("store", "The store holds rows and no rules.", "src/store", [CONTRACT, LIB]),
    only("host", "A host may be remote: it cannot see the database or core.", "src/host", [CONTRACT, LIB]),
    only("core", "Core reaches a host through the Host interface alone.", "src/core", [
      CONTRACT,
      LIB,
      HOST_INTERFACE,
      "^src/store/",
    ]),
    only("doors", "Doors hold no rules: authorising, waking and recording happen in core.", "src/doors", [
      CONTRACT,
      LIB,
      HOST_INTERFACE,
      "^src/core/",
    ]),
    only("console", "The console runs in a browser, and reaches the server through the SDK alone.", "console", [
      "^sdk/",
      "^src/contract/units",
      "^src/lib/printable",
    ]),
    only("sdk", "The SDK is a package of its own.", "sdk/typescript", []),
    {
      name: "cli",
      comment: "The client commands need neither root nor Linux, so they reach a server through the SDK alone.",
      severity: "error",
      from: { path: "^src/cli/", pathNot: ["^src/cli/operator/", "\\.test\\.ts$"] },
      to: { path: "^src/(core|store|host|doors|server|gateway|guest|desktop|eval)/" },
    },
    {
      name: "no-cycles",
      comment: "A cycle hides which module stands on which.",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    exclude: { path: "/dist/" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
  },
};
