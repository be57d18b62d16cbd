//go:build unix

package sqlite

import (
	"cmp"
	"path/filepath"
	"syscall"
)

// writable asks about the folder too, where SQLite keeps its journal.
func writable(path string) error {
	const write = 2
	return cmp.Or(syscall.Access(path, write), syscall.Access(filepath.Dir(path), write))
}
