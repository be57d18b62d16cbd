// Package conformance holds the one suite that runs on every engine. Its tests
// drive the built program, and judge it by what plain SQL finds afterwards.
package conformance
