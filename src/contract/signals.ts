const NAMES = `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
  CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`.split(/\s+/);

/** Linux's number for `SIGTERM`, `TERM`, `term` or `15`. */
export function signalNumber(name: string): number | undefined {
  const number = /^\d+$/.test(name) ? Number(name) : NAMES.indexOf(name.toUpperCase().replace(/^SIG/, "")) + 1;
  return number >= 1 && number <= 64 ? number : undefined;
}

export function signalName(number: number): string {
  return `SIG${NAMES[number - 1] ?? number}`;
}
