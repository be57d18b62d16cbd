package main

import (
	"bufio"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const beMain = "WITHSERVERS_BE_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(beMain) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestServersEndWithTheProcess(t *testing.T) {
	for name, c := range map[string]struct {
		signal syscall.Signal
		status int
	}{
		"SIGTERM reaches the command": {syscall.SIGTERM, 7},
		"SIGKILL leaves nothing":      {syscall.SIGKILL, -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd, address, temp := startWithOwnPostgres(t)
			if !listening(address) {
				t.Fatalf("no server at %s", address)
			}
			if err := cmd.Process.Signal(c.signal); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait()
			if got := cmd.ProcessState.ExitCode(); got != c.status {
				t.Errorf("status = %d, want %d", got, c.status)
			}
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
				left, _ := filepath.Glob(filepath.Join(temp, "housekeep-*"))
				if len(left) == 0 && !listening(address) {
					return
				}
				if time.Now().After(deadline) {
					t.Fatalf("folders left: %v; still listening: %t", left, listening(address))
				}
			}
		})
	}
}

// startWithOwnPostgres runs withservers around a shell that exits 7 on SIGTERM.
func startWithOwnPostgres(t *testing.T) (cmd *exec.Cmd, address, temp string) {
	t.Helper()
	// Not t.TempDir, which a server running as nobody cannot enter.
	temp, err := os.MkdirTemp("", "withservers-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(temp) })
	if err := os.Chmod(temp, 0o755); err != nil {
		t.Fatal(err)
	}

	cmd = exec.CommandContext(t.Context(), os.Args[0], "--", "sh", "-c", `trap 'exit 7' TERM; echo "$HOUSEKEEP_TEST_POSTGRES_URL"; read -r _`)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "HOUSEKEEP_TEST_") && strings.Contains(v, "_URL=")
	})
	// Naming a MySQL server saves starting one; withservers never connects to it.
	cmd.Env = append(cmd.Env, beMain+"=1", "TMPDIR="+temp, "HOUSEKEEP_TEST_UNUSED_URL=mysql://127.0.0.1:0")
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the command printed no URL: %v", err)
	}
	u, err := url.Parse(strings.TrimSpace(line))
	if err != nil {
		t.Fatal(err)
	}
	return cmd, u.Host, temp
}

func listening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
