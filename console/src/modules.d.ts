declare module "*.css";

/** As much of noVNC as the console uses. It comes with no types. */
declare module "@novnc/novnc" {
  export default class RFB extends EventTarget {
    constructor(target: HTMLElement, url: string);
    viewOnly: boolean;
    scaleViewport: boolean;
    background: string;
    sendKey(keysym: number, code: string, down: boolean): void;
    focus(): void;
    disconnect(): void;
  }
}
