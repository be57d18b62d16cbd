package provision

import "syscall"

func dieWithParent(attributes *syscall.SysProcAttr, quit syscall.Signal) {
	attributes.Pdeathsig = quit
}
