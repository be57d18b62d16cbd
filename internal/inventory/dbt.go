package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/policy"
)

// manifest is the part of dbt's manifest.json that shows who builds and reads a table.
type manifest struct {
	Nodes     map[string]dbtNode `json:"nodes"`
	Sources   map[string]dbtNode `json:"sources"`
	Exposures map[string]dbtNode `json:"exposures"`
}

type dbtNode struct {
	Name       string `json:"name"`
	Type       string `json:"resource_type"`
	Schema     string `json:"schema"`
	Alias      string `json:"alias"`
	Identifier string `json:"identifier"`
	Config     struct {
		Materialized string `json:"materialized"`
	} `json:"config"`
	DependsOn struct {
		Nodes []string `json:"nodes"`
	} `json:"depends_on"`
}

// builds is false for tests and analyses, which look at tables without needing them.
func (n dbtNode) builds() bool { return n.Type == "model" || n.Type == "snapshot" || n.Type == "seed" }

func (n dbtNode) relation() db.Name {
	return lowered(db.Name{Schema: n.Schema, Table: strings.Trim(cmp.Or(n.Identifier, n.Alias, n.Name), "\"`")})
}

func (k *taking) manifests() {
	if k.Policy.Retire.Manifests == nil {
		return
	}
	tables := map[db.Name][]*Table{}
	for _, t := range k.Tables {
		tables[lowered(t.Of)] = append(tables[lowered(t.Of)], t)
	}
	for _, file := range k.Policy.Retire.Manifests {
		m, err := readManifest(policy.Resolve(k.Policy.Dir, file))
		if err != nil {
			k.problem(k.Policy.Retire.At, "dbt", err)
			continue
		}
		m.report(file, tables)
		if !m.fits(k.known) {
			k.problem(k.Policy.Retire.At, "dbt", fmt.Errorf("%s names no table of this warehouse; use the manifest of the target that builds it", file))
		}
	}
}

func readManifest(name string) (m manifest, err error) {
	file, err := os.Open(name)
	if err != nil {
		return m, err
	}
	defer file.Close()
	if err = json.NewDecoder(decoded(file)).Decode(&m); err == nil && m.Nodes == nil {
		err = errors.New("it has no nodes")
	}
	if err != nil {
		return m, fmt.Errorf("%s is not a dbt manifest.json: %w", name, err)
	}
	maps.Copy(m.Nodes, m.Sources)
	return m, nil
}

func (m manifest) fits(known []db.Name) bool {
	relations := map[db.Name]bool{}
	for _, n := range m.Nodes {
		relations[n.relation()] = true
	}
	return slices.ContainsFunc(known, func(name db.Name) bool { return relations[lowered(name)] })
}

// report makes a model the writer of its own table and a reader of those that it selects from.
func (m manifest) report(file string, tables map[db.Name][]*Table) {
	all := maps.Clone(m.Nodes)
	maps.Copy(all, m.Exposures)
	for _, id := range slices.Sorted(maps.Keys(all)) {
		n := all[id]
		if _, exposure := m.Exposures[id]; exposure {
			n.Type = "exposure"
		} else if !n.builds() {
			continue
		}
		use := Use{Evidence: DBT, Name: "dbt " + n.Type + " " + n.Name, File: file}
		for _, parent := range n.DependsOn.Nodes {
			for _, t := range tables[m.Nodes[parent].relation()] {
				if !slices.Contains(t.Readers, use) {
					t.Readers = append(t.Readers, use)
				}
			}
		}
		if use.Creates = true; n.builds() && n.Config.Materialized != "ephemeral" {
			for _, t := range tables[n.relation()] {
				t.Writers = append(t.Writers, use)
			}
		}
	}
}
