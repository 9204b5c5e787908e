import { taskRoutes } from "../../../contract/api/tasks.ts";
import { getBrief } from "../../../core/tasks/brief.ts";
import { getCheckpoint, listCheckpoints, saveCheckpoint } from "../../../core/tasks/checkpoints.ts";
import { decide, listDecisions } from "../../../core/tasks/decisions.ts";
import { claimOnce, finishOnce, listOnceRuns, settleOnce } from "../../../core/tasks/once.ts";
import { reportAttempt } from "../../../core/tasks/reported.ts";
import { deleteTask, endTask, getTask, listTasks, setPrompt, startTask } from "../../../core/tasks/tasks.ts";
import { searchAttempts } from "../../../core/tasks/tried.ts";
import { implement } from "../endpoint.ts";

export const tasks = implement(taskRoutes, {
  startTask: ({ core, caller, params, body }) => startTask(core, caller, params.machine, body),
  listTasks: ({ core, caller, query }) => listTasks(core, caller, query),
  getTask: ({ core, caller, params }) => getTask(core, caller, params.task),
  updateTask: ({ core, caller, params, body }) => setPrompt(core, caller, params.task, body.prompt),
  endTask: ({ core, caller, params, body }) => endTask(core, caller, params.task, body),
  deleteTask: ({ core, caller, params }) => deleteTask(core, caller, params.task),
  saveCheckpoint: ({ core, caller, params, body }) => saveCheckpoint(core, caller, params.task, body),
  listCheckpoints: ({ core, caller, params, query }) => listCheckpoints(core, caller, params.task, query),
  getCheckpoint: ({ core, caller, params, query }) => getCheckpoint(core, caller, params.task, query),
  decide: ({ core, caller, params, body }) => decide(core, caller, params.task, body),
  listDecisions: ({ core, caller, params, query }) => listDecisions(core, caller, params.task, query),
  searchAttempts: ({ core, caller, params, query }) => searchAttempts(core, caller, params.task, query),
  reportAttempt: ({ core, caller, params, body }) => reportAttempt(core, caller, params.machine, body),
  getBrief: ({ core, caller, params, query }) => getBrief(core, caller, params.task, query),
  claimOnce: ({ core, caller, params, body }) => claimOnce(core, caller, params.task, body),
  finishOnce: ({ core, caller, params, body }) => finishOnce(core, caller, params.task, body),
  settleOnce: ({ core, caller, params, body }) => settleOnce(core, caller, params.task, body),
  listOnceRuns: ({ core, caller, params, query }) => listOnceRuns(core, caller, params.task, query),
});
