//go:build !nosnowflake

package conformance

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

// snowflakeAs is the flag for another role.
func snowflakeAs(w *world, role string) string {
	return "--warehouse=" + w.StandInURL(url.UserPassword("housekeep", w.StandIn.Secret), url.Values{"role": {role}})
}

func TestSnowflakeLogins(t *testing.T) {
	onStandIn(t, func(w *world) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			w.t.Fatal(err)
		}
		w.StandIn.Trust(&key.PublicKey)
		for file, passphrase := range map[string][]byte{"plain.p8": nil, "locked.p8": []byte("open sesame")} {
			block := &pem.Block{Type: "PRIVATE KEY"}
			if block.Bytes, err = pkcs8.MarshalPrivateKey(key, passphrase, nil); err != nil {
				w.t.Fatal(err)
			} else if passphrase != nil {
				block.Type = "ENCRYPTED PRIVATE KEY"
			}
			w.file(file, "\uFEFF"+strings.ReplaceAll(string(pem.EncodeToMemory(block)), "\n", "\r\n"))
		}
		w.file("token", w.StandIn.Secret+"\n")
		host, port, _ := net.SplitHostPort(w.StandIn.Address)
		w.file(".snowflake/connections.toml", fmt.Sprintf("[nightly]\naccount = 'test'\nhost = '%s'\nport = %s\nprotocol = 'http'\nuser = 'robot'\ndatabase = '%s'\nwarehouse = 'small'\n"+
			"private_key_file = '../locked.p8'\nprivate_key_file_pwd = 'open sesame'\nclient_session_keep_alive = true\n", host, port, w.Name))
		w.policy("")
		as := func(options string) string {
			values, _ := url.ParseQuery(options)
			return w.StandInURL(url.User("robot"), values)
		}
		for _, c := range []struct{ url, env, authenticator, role string }{
			{as("private_key_file=plain.p8&role=tidy"), "", "SNOWFLAKE_JWT", "TIDY"},
			{as("private_key_file=locked.p8&private_key_passphrase=open+sesame"), "", "SNOWFLAKE_JWT", "SYSADMIN"},
			{as("privateKeyFile=~/locked.p8"), "open sesame", "SNOWFLAKE_JWT", "SYSADMIN"},
			{as("token_file=token"), "", "PROGRAMMATIC_ACCESS_TOKEN", "SYSADMIN"},
			{as("authenticator=oauth&token=" + w.StandIn.Secret), "", "OAUTH", "SYSADMIN"},
			{"snowflake:nightly?role=tidy", "", "SNOWFLAKE_JWT", "TIDY"},
		} {
			w.env = []string{"WAREHOUSE_URL=" + c.url, "PRIVATE_KEY_PASSPHRASE=" + c.env}
			w.ok("plan")
			logins := w.StandIn.Logins()
			if l := logins[len(logins)-1]; l.Authenticator != c.authenticator || l.Role != c.role || l.Warehouse == "" || l.Parameters["TIMEZONE"] != "UTC" ||
				!slices.Equal(l.Client.Platforms, []string{"disabled"}) {
				w.t.Errorf("%s logged in with %+v", c.url, l)
			}
		}

		const secret = "hunter2"
		for _, c := range []struct {
			url    string
			status result.Status
			text   string
		}{
			{as("private_key_file=locked.p8"), result.Invalid, "set PRIVATE_KEY_PASSPHRASE"},
			{as("private_key_file=locked.p8&private_key_passphrase=" + secret), result.Invalid, "passphrase is wrong"},
			{as("private_key_file=token"), result.Invalid, "no private key"},
			{as(""), result.Invalid, "no way to log in"},
			{as("warehose=x&token=" + secret), result.Invalid, "warehouse"},
			{as("connectionDiagnosticsEnabled=true&token=" + secret), result.Invalid, "no option"},
			{as("ROWS_PER_RESULTSET=1&token=" + secret), result.Invalid, "sets ROWS_PER_RESULTSET itself"},
			{"snowflake:nighty", result.Invalid, "nightly"},
			{as("token=" + secret), result.Failed, "Incorrect username or password"},
			{as("token_file=token&warehouse="), result.Failed, "warehouse=NAME"},
		} {
			w.env = []string{"WAREHOUSE_URL=" + c.url}
			if o := w.want(c.status, "plan").wantText(c.text); strings.Contains(o.stdout+o.stderr, secret) {
				w.t.Errorf("the secret is shown: %s", o)
			}
		}
	})
}

// No command here connects to Snowflake, so the driver's switches can be left as a user has them.
func TestSnowflakeDriverLeavesHomeAlone(t *testing.T) {
	each(t, func(w *world) {
		w.policy("")
		home := w.t.TempDir()
		p := w.command("apply")
		p.Env = []string{"HOME=" + home, "WAREHOUSE_URL=" + w.URL}
		if err := p.Start(); err != nil {
			w.t.Fatal(err)
		}
		if o := p.wait(); o.code != 0 {
			w.t.Fatal(o)
		}
		if left, err := os.ReadDir(home); err != nil || len(left) > 0 {
			w.t.Errorf("%s: %v", filepath.Join(home, fmt.Sprint(left)), err)
		}
	}, dbtest.SQLite)
}

func TestSnowflakeCheckPrintsGrants(t *testing.T) {
	onStandIn(t, func(w *world) {
		w.exec("CREATE TABLE visits (seen date, ip varchar(9))", "CREATE TABLE scratch (id int)", "GRANT SELECT ON TABLE public.visits TO ROLE tidy")
		w.policy("staging: [{tables: scratch, kind: temporary, idle: T0}]\nretention: [{tables: visits, date_column: seen, keep: 30 days, columns: {ip: 1 day}}]")
		var checked struct{ Grants []string }
		snowflakeDecode(w.want(result.Failed, "check", snowflakeAs(w, "tidy")).wantText("GRANT UPDATE, DELETE ON TABLE", "GRANT OWNERSHIP ON TABLE", "GRANT CREATE SCHEMA"), &checked)
		w.exec(checked.Grants...)
		w.ok("check", snowflakeAs(w, "tidy"))
	})
}

func TestSnowflakeClones(t *testing.T) {
	onStandIn(t, func(w *world) {
		w.exec("CREATE TABLE visits (seen date)", "INSERT INTO visits VALUES ('2020-01-01')", "CREATE TABLE backup CLONE visits")
		w.policy("retention: [{tables: visits, date_column: seen, keep: 30 days}]")
		w.ok("plan", snowflakeAs(w, "accountadmin")).wantText("shares its origin with public.backup")
	})
}
