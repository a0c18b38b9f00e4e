// Preact, the view library. Its module build would need an import map, which is an inline script that the
// content security policy refuses. So index.html loads the build that defines two globals.

export const { createContext, Fragment, h, render } = globalThis.preact;
export const { useContext, useErrorBoundary, useLayoutEffect, useMemo, useRef, useState } =
  globalThis.preactHooks;
