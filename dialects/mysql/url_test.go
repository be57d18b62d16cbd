package mysql

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/housekeep-sql/housekeep/internal/db"
)

func TestURLOutranksTheOptionFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "my.cnf")
	if err := os.WriteFile(file, []byte("\uFEFF[mysqld]\r\nport=1\r\n[Client]\r\nuser = other\r\npassword = \"a#b\"\r\nport=3307 # local\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := parseURL(db.Address{URL: "mysql://me@127.0.0.1/shop?defaults_file=" + url.QueryEscape(file)})
	if err != nil || c.User != "me" || c.Passwd != "a#b" || c.Addr != "127.0.0.1:3307" || c.DBName != "shop" {
		t.Errorf("got %+v, %v", c, err)
	}
}

// An escaped password arrives whole. One that is not escaped may be refused, but is never shown or taken for a host.
func FuzzPasswordInURL(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "?a=", "#", "%", " ü:"} {
		f.Add(seed)
	}
	f.Setenv("HOME", f.TempDir())
	f.Fuzz(func(t *testing.T, noise string) {
		password := "1" + noise + "hunter2"
		c, err := parseURL(db.Address{URL: "mysql://" + url.UserPassword("me", password).String() + "@127.0.0.1/shop"})
		if err != nil || c.Passwd != password {
			t.Errorf("%q gives %+v, %v", password, c, err)
		}
		c, err = parseURL(db.Address{URL: "mysql://me:" + password + "@127.0.0.1/shop"})
		if err != nil && (!errors.Is(err, db.ErrURL) || strings.Contains(err.Error(), "hunter2")) || err == nil && (c.Addr != "127.0.0.1:3306" || c.DBName != "shop") {
			t.Errorf("%q, not escaped, gives %+v, %v", password, c, err)
		}
	})
}
