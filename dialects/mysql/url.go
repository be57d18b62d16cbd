package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/housekeep-sql/housekeep/dialects/internal/portable"
	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/words"
)

// options are named as the mysql client names them.
type options map[string]string

var urlOptions = []string{"socket", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "defaults-file", "enable-cleartext-plugin"}

func optionName(name string) string {
	return strings.Replace(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-"), "sslmode", "ssl-mode", 1)
}

func parseURL(at db.Address) (*mysql.Config, error) {
	u, err := url.Parse(at.URL)
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, db.BadURL("write it as mysql://user:password@host:3306/database, with any of @ : / ? # %% in the password percent-encoded")
	}
	given := options{"user": u.User.Username(), "host": u.Hostname(), "port": u.Port()}
	given["password"], _ = u.User.Password()
	for name, values := range u.Query() {
		if name = optionName(name); !slices.Contains(urlOptions, name) {
			return nil, db.BadURL("%q is not an option; %s", name, words.Suggest(name, urlOptions, "the options are"))
		}
		given[name] = values[0]
	}
	maps.DeleteFunc(given, func(_, value string) bool { return value == "" })
	o, err := readOptionFile(given["defaults-file"])
	if err != nil {
		return nil, db.BadURL("defaults-file: %v", err)
	}
	if given["host"] != "" {
		delete(o, "socket")
	}
	maps.Copy(o, given)

	c := mysql.NewConfig()
	c.User, c.Passwd, c.DBName = o["user"], cmp.Or(o["password"], os.Getenv("MYSQL_PWD")), strings.TrimPrefix(u.Path, "/")
	host := cmp.Or(o["host"], "localhost")
	c.Net, c.Addr = "tcp", net.JoinHostPort(host, cmp.Or(o["port"], "3306"))
	if o["socket"] != "" {
		c.Net, c.Addr = "unix", o["socket"]
	}
	c.Timeout, c.Logger = portable.Patience, &mysql.NopLogger{}
	c.InterpolateParams, c.ClientFoundRows = true, true
	c.AllowCleartextPasswords = o["enable-cleartext-plugin"] == "true"
	return c, o.secure(c, host)
}

// readOptionFile reads the [client] group of a file, by default ~/.my.cnf.
func readOptionFile(path string) (options, error) {
	home, _ := os.UserHomeDir()
	data, err := os.ReadFile(cmp.Or(path, filepath.Join(home, ".my.cnf")))
	if err != nil && path != "" {
		return nil, err
	}
	o, inClient := options{}, false
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\uFEFF")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
			inClient = strings.EqualFold(line, "[client]")
		} else if name, value, ok := strings.Cut(line, "="); ok && inClient {
			if value = strings.TrimSpace(value); portable.Unquote(value) == value {
				value, _, _ = strings.Cut(value, "#")
			}
			o[optionName(name)] = portable.Unquote(strings.TrimSpace(value))
		}
	}
	return o, nil
}

func (o options) secure(c *mysql.Config, host string) error {
	mode := "preferred"
	if o["ssl-ca"] != "" {
		mode = "verify-ca"
	}
	mode = optionName(cmp.Or(o["ssl-mode"], mode))
	if mode == "disabled" || mode == "preferred" && c.Net == "unix" {
		return nil
	}
	t := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "verify-identity"}
	c.TLS, c.AllowFallbackToPlaintext = t, mode == "preferred"
	if path := o["ssl-ca"]; path != "" {
		pem, err := os.ReadFile(path)
		if t.RootCAs = x509.NewCertPool(); err != nil || !t.RootCAs.AppendCertsFromPEM(pem) {
			return db.BadURL("ssl-ca: no certificate can be read from %s", path)
		}
	}
	if o["ssl-cert"] != "" {
		pair, err := tls.LoadX509KeyPair(o["ssl-cert"], o["ssl-key"])
		if err != nil {
			return db.BadURL("ssl-cert and ssl-key: %v", err)
		}
		t.Certificates = []tls.Certificate{pair}
	}
	switch mode {
	case "preferred", "required", "verify-identity":
	case "verify-ca":
		t.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: t.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	default:
		return db.BadURL("ssl-mode is one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY")
	}
	return nil
}
