package provision

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	composeFile      = "docker-compose.test.yml"
	noDockerVariable = "HOUSEKEEP_TEST_NO_DOCKER"
)

// compose is the command line of Docker Compose, up to and including the file.
type compose []string

// findCompose reports whether a Docker engine answers and the compose file is in reach.
func findCompose(ctx context.Context) (compose, bool) {
	file := findUpwards(composeFile)
	if file == "" || os.Getenv(noDockerVariable) != "" {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if _, err := output(ctx, nil, "docker", "info"); err != nil {
		return nil, false
	}
	for _, c := range []compose{{"docker", "compose"}, {"docker-compose"}} {
		if _, err := output(ctx, nil, c.with("version")...); err == nil {
			return c.with("--file", file), true
		}
	}
	return nil, false
}

func (c compose) with(args ...string) compose { return slices.Concat(c, args) }

// start runs one service as a project of its own, so that runs do not share containers.
func (c compose) start(ctx context.Context, n need, o Options) (Endpoint, func(), error) {
	fmt.Fprintf(o.Log, "dbtest: starting %s from %s\n", n.name, composeFile)
	c = c.with("--project-name", "housekeep-test-"+strings.ToLower(rand.Text()[:8]))
	down := c.with("down", "--volumes", "--timeout", "0")
	dismiss := onAbandon(down...)
	stop := func() {
		if _, err := output(context.WithoutCancel(ctx), nil, down...); err != nil {
			fmt.Fprintf(o.Log, "dbtest: stop %s: %v\n", n.name, err)
		}
		dismiss()
	}
	endpoint, err := c.up(ctx, n, o.Durable)
	if err != nil {
		stop()
		return Endpoint{}, nil, err
	}
	return endpoint, stop, nil
}

func (c compose) up(ctx context.Context, n need, durable bool) (Endpoint, error) {
	password := rand.Text()
	env := []string{
		"HOUSEKEEP_TEST_PASSWORD=" + password,
		"HOUSEKEEP_TEST_FLAGS=" + strings.Join(n.flavor.settings(durable), " "),
	}
	if _, err := output(ctx, env, c.with("up", "--detach", n.name)...); err != nil {
		return Endpoint{}, err
	}
	address, err := output(ctx, env, c.with("port", n.name, n.flavor.port)...)
	if err != nil {
		return Endpoint{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	u := n.flavor.url("root", password, address)
	return Endpoint{Name: n.name, URL: u}, awaitReady(ctx, u, nil)
}

// findUpwards looks in the working folder and its parents, since go test runs in a package's folder.
func findUpwards(name string) string {
	dir, err := os.Getwd()
	if err != nil {
		return ""
	}
	for {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}
