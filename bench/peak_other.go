//go:build !unix

package main

import "os"

// peakOf is zero where it is unknown, and then no memory target is met.
func peakOf(*os.ProcessState) int64 { return 0 }

func forgetOwnPeak() {}
