//go:build !unix

package sqlite

import (
	"io/fs"
	"os"
)

func writable(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o200 == 0 {
		return fs.ErrPermission
	}
	return err
}
