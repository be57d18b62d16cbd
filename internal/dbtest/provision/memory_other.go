//go:build !linux

package provision

func memoryFolder() string { return "" }
