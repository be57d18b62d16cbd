package provision

import (
	"context"
	"fmt"
	"io"
	"slices"
)

// StartAlone starts a server for one test, with flags of its own. The name is "postgres", "mariadb", "postgres18" or "mysql84".
func StartAlone(ctx context.Context, name string, log io.Writer, flags ...string) (Endpoint, func(), error) {
	needs := Options{All: true}.needs(nil)
	i := slices.IndexFunc(needs, func(n need) bool { return n.name == name })
	if i < 0 {
		return Endpoint{}, nil, fmt.Errorf("unknown server %q", name)
	}
	server := func(s source) string { return s.flavor.server }
	found, program := findInstalled(ctx, needs[i].sources, server)
	if program == "" {
		var err error
		if found, program, err = installAny(ctx, needs[i].sources, server, log); err != nil {
			return Endpoint{}, nil, err
		}
	}
	u, stop, err := startLocal(ctx, found.flavor.with(flags...), program, false)
	return Endpoint{Name: name, URL: u}, stop, err
}
