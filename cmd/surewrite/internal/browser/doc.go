// Package browser tests the page of "surewrite dev" in the chromium that is on PATH.
// It is a module of its own, so that users' builds never link the browser's driver.
package browser
