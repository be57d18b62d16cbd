package provision

import (
	"io/fs"
	"os"
	"syscall"
)

func serverAttributes(syscall.Signal) (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}, nil
}

func handOver(...string) error { return nil }

func signalGroup(p *os.Process, _ syscall.Signal) { _ = p.Kill() }

func trusted(fs.FileInfo) bool { return true }

func onAbandon(...string) (dismiss func()) { return func() {} }
