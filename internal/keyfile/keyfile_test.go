package keyfile

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/housekeep-sql/housekeep/internal/db"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// read gives the keys as "1/a 2/b".
func read(t *testing.T, content string, columns ...string) (string, error) {
	t.Helper()
	f, err := Open(save(t, content), columns)
	if err != nil {
		return "", err
	}
	var keys []string
	for block, err := range f.Scan(t.Context(), db.Rows{}, nil) {
		if err != nil {
			return "", err
		}
		for _, key := range block.Keys() {
			var parts []string
			for _, v := range key.Values() {
				parts = append(parts, string(v))
			}
			keys = append(keys, strings.Join(parts, "/"))
		}
	}
	return strings.Join(keys, " "), nil
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "order_id,code\n1,é\n2,b\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("order_id\tcode\r\n1\té\r\n2\tb\r\n")
	for name, content := range map[string]string{
		"plain":                      plain,
		"no last line end":           strings.TrimSpace(plain),
		"Windows":                    "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"old Mac":                    strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16 with tabs":           utf16,
		"gzip":                       zipped(plain),
		"semicolons, with a hint":    "sep=;\norder_id;code\n1;é\n2;b\n",
		"pipes, with psql's footer":  "order_id|code\n1|é\n2|b\n(2 rows)\n",
		"spaces after commas":        "order_id, code\n1, é\n2, \"b\"\n",
		"a title and empty rows":     "Orders, all of them\n\norder_id,code\n1,é\n,\n\n2,b\n\n",
		"other case, order and more": "Note,CODE,Order ID\n\"two\nlines, \"\"quoted\"\"\",é,1\n,b,2\n",
		"trailing separators":        "order_id,code,,\n1,é\n2,b,,,\n",
		"Latin-1 outside the key":    "order_id,code,note\n1,é,caf\xe9\n2,b,\n",
	} {
		if got, err := read(t, content, "order_id", "code"); got != "1/é 2/b" {
			t.Errorf("%s: got %q (%v)", name, got, err)
		}
	}
}

func TestBadFilesNameTheirCause(t *testing.T) {
	long := "id,note\n" + strings.Repeat("12345,a\n", 20_000)
	for content, cause := range map[string]string{
		"":                             "is empty",
		"secret\n2\n":                  "no header line names id",
		"idd,note\n1,a\n":              "did you mean idd",
		"id,ID\n1,2\n":                 "names id twice",
		"id,note\n1,a\n2":              "line 3 has 1 field",
		"id\n1,000\n":                  "line 2 has 2 fields",
		"id,note\n1,\"open\n2,b\n":     "line 2",
		"title\nid\ncaf\xe9\n":         "line 3 is not UTF-8",
		"i\x00d\x00\n\x00":             "UTF-16",
		"PK\x03\x04rest":               "workbook",
		long + "2":                     "line 20002",
		zipped(long)[:200]:             "cut short",
		zipped("id\n1\n2\n3\n")[:0x18]: "cut short",
	} {
		if got, err := read(t, content, "id"); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.30q: got %.30q and %v, want %q", content, got, err, cause)
		}
	}
}

func TestAFileThatChangesIsNotTrusted(t *testing.T) {
	path := save(t, "note\n\nid\n1\n\n2\n")
	f, err := Open(path, []string{"id"})
	if err != nil {
		t.Fatal(err)
	}
	if line := f.Line(2); line != 6 {
		t.Errorf("the second key is on line %d, want 6", line)
	}
	if err := os.WriteFile(path, []byte("id\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Match(t.Context(), db.Rows{}, nil, nil); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}
