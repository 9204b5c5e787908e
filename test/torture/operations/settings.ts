import { checkRule, checkService, checkVariable, SERVICE } from "../probes.ts";
import type { Operation } from "./context.ts";
import { tagged } from "./machines.ts";

// None of these wakes a machine, so one at rest is left to the audit.
export const SETTINGS: Record<string, Operation> = {
  update: {
    weight: 1,
    async run(context) {
      const { machine, subject, token, dice } = context;
      await machine.update({ ...tagged(token), pids: 1024 + dice(1024) });
      subject.tag = token;
      if (subject.state === "running") await checkVariable(context, subject);
    },
  },

  "add or remove a service": {
    weight: 2,
    async run(context) {
      const { machine, subject } = context;
      const { name, argv } = SERVICE;
      await (subject.hasService ? machine.services.remove(name) : machine.services.add(name, argv, { wait: 0 }));
      subject.hasService = !subject.hasService;
      if (subject.state === "running") await checkService(context, subject);
    },
  },

  "add or remove a network rule": {
    weight: 2,
    async run(context) {
      const { machine, subject, rig } = context;
      await machine.network[subject.mayRead ? "remove" : "allow"](rig.library);
      subject.mayRead = !subject.mayRead;
      if (subject.state === "running") await checkRule(context, subject);
    },
  },
};
