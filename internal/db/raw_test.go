package db

import "testing"

func TestRawReadsOnlyNames(t *testing.T) {
	for where, want := range map[Raw]bool{
		`kind = 1`: true, `t.KIND = 1`: true, `"kind" = 1`: true, "`kind` = 1": true, `[kind] = 1`: true, `lower(kind)='a'`: true,
		`kinds = 1`: false, `a = 'kind'`: false, `a = 'it''s kind'`: false, "a = 1 -- kind": false, `/* kind */ a`: false, `"a kind" = 1`: false,
	} {
		if got := where.Reads("kind"); got != want {
			t.Errorf("%s: got %t", where, got)
		}
	}
	if !Raw(`id IN (Select id FROM x)`).HasSubquery() || Raw(`a = 'select' AND "select" = 1`).HasSubquery() {
		t.Error("a subquery is the bare word alone")
	}
}
