// Package sql holds the SQL that housekeep embeds, with a folder for each engine.
package sql

import (
	"embed"
	"io/fs"
)

//go:embed catalog migrations
var files embed.FS

// Catalog is an engine's queries for describing tables.
func Catalog(engine string) fs.FS { return folder("catalog/" + engine) }

// Migrations is an engine's audit schema. In these files {name} stands for a
// table of that schema, {.name} for the same without its schema, and {} for the schema itself.
func Migrations(engine string) fs.FS { return folder("migrations/" + engine) }

func folder(path string) fs.FS {
	sub, err := fs.Sub(files, path)
	if err != nil {
		return embed.FS{}
	}
	return sub
}
