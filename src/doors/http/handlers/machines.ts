import { machineRoutes } from "../../../contract/api/machines.ts";
import { createMachine } from "../../../core/machines/create.ts";
import { deleteMachine } from "../../../core/machines/delete.ts";
import { getMachine, getMachineUsage, listMachines } from "../../../core/machines/inspect.ts";
import { archiveMachine, restartMachine, resumeMachine, sleepMachine } from "../../../core/machines/lifecycle.ts";
import { updateMachine } from "../../../core/machines/update.ts";
import { implement } from "../endpoint.ts";

export const machines = implement(machineRoutes, {
  createMachine: ({ core, caller, body }) => createMachine(core, caller, body),
  listMachines: ({ core, caller, query }) => listMachines(core, caller, query),
  getMachine: ({ core, caller, params }) => getMachine(core, caller, params.machine),
  getMachineUsage: ({ core, caller, params }) => getMachineUsage(core, caller, params.machine),
  updateMachine: ({ core, caller, params, body }) => updateMachine(core, caller, params.machine, body),
  deleteMachine: ({ core, caller, params }) => deleteMachine(core, caller, params.machine),
  sleepMachine: ({ core, caller, params }) => sleepMachine(core, caller, params.machine),
  archiveMachine: ({ core, caller, params, body }) => archiveMachine(core, caller, params.machine, body),
  resumeMachine: ({ core, caller, params }) => resumeMachine(core, caller, params.machine),
  restartMachine: ({ core, caller, params }) => restartMachine(core, caller, params.machine),
});
