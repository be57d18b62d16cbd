package db

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Address says where a database is and how it will be used.
type Address struct {
	URL string
	// Dir is the folder that relative paths in the URL start from.
	Dir      string
	ReadOnly bool
}

// Connector opens a session.
type Connector func(ctx context.Context, at Address) (Session, error)

var connectors = map[string]Connector{}

// Register makes URLs with these schemes work. A dialect calls it from init.
func Register(c Connector, schemes ...string) {
	for _, scheme := range schemes {
		connectors[scheme] = c
	}
}

// Connect opens a session with the dialect that the URL names.
func Connect(ctx context.Context, at Address) (Session, error) {
	at.URL = strings.TrimSpace(at.URL)
	scheme, rest, _ := strings.Cut(at.URL, ":")
	scheme = strings.ToLower(scheme)
	if c, ok := connectors[scheme]; ok {
		at.URL = scheme + ":" + rest
		return c(ctx, at)
	}
	if len(connectors) == 0 {
		return nil, BadURL(`no dialect is linked in; import one, such as _ "github.com/housekeep-sql/housekeep/dialects/postgres"`)
	}
	// The URL is not repeated: without a scheme there is no telling where its password is.
	return nil, BadURL("it must start with one of %s:, as in postgres://user@host/database or sqlite:path/to/file.db",
		strings.Join(slices.Sorted(maps.Keys(connectors)), ":, "))
}

// BadURL is an error of kind ErrURL. The message must not hold the URL.
func BadURL(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrURL, fmt.Sprintf(format, args...))
}
