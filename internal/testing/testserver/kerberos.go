//go:build linux

package testserver

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const realm = "PIECEWISE.TEST"

// SecureHDFS starts a cluster that takes only Kerberos logins. Its protection is
// authentication, integrity or privacy, as in Hadoop's settings.
// Its Web is swebhdfs://. The keytabs are in Keys.Dir: the URLs have user.keytab, and
// stale.keytab holds an earlier key of the same user. Without a cipher suite, Hadoop
// encrypts blocks with an older cipher.
func SecureHDFS(t testing.TB, protection, cipherSuite string) *Cluster {
	c := newCluster(t, 1)
	c.Keys = kerberos(t)
	secureWeb := c.home.freeAddress()
	servers := c.Keys.file("servers.keytab")
	maps.Copy(c.settings, map[string]string{
		"fs.defaultFS":                              "hdfs://" + onLocalhost(c.NameNodes[0].Address),
		"hadoop.security.authentication":            "kerberos",
		"hadoop.rpc.protection":                     protection,
		"dfs.data.transfer.protection":              protection,
		"dfs.encrypt.data.transfer.cipher.suites":   cipherSuite,
		"dfs.block.access.token.enable":             "true",
		"dfs.namenode.kerberos.principal":           superuser + "/localhost@" + realm,
		"dfs.datanode.kerberos.principal":           superuser + "/localhost@" + realm,
		"dfs.web.authentication.kerberos.principal": "HTTP/localhost@" + realm,
		"dfs.namenode.keytab.file":                  servers,
		"dfs.datanode.keytab.file":                  servers,
		"dfs.web.authentication.kerberos.keytab":    servers,
		"hadoop.ssl.enabled.protocols":              "TLSv1.2",
		"dfs.http.policy":                           "HTTP_AND_HTTPS",
		"dfs.namenode.https-address":                secureWeb,
		"dfs.datanode.https.address":                c.home.freeAddress(),
		"ignore.secure.ports.for.testing":           "true",
	})
	c.javaFlags = append(c.javaFlags, "-Djava.security.krb5.conf="+c.Keys.file("krb5.conf"))
	c.makeCertificate()
	c.start()
	c.Native = c.entrance("hdfs", onLocalhost(c.NameNodes[0].Address))
	c.Web = c.entrance("swebhdfs", onLocalhost(secureWeb))
	c.Web.options.Set("ca_file", c.home.file("ca.pem"))
	for _, s := range []*Server{c.Native, c.Web} {
		s.options.Set("keytab", c.Keys.file("user.keytab"))
		s.options.Set("krb5_conf", c.Keys.file("krb5.conf"))
	}
	c.mustRun(c.Keys.kerberosTool("bin/kinit", "-k", "-t", servers, superuser+"/localhost"))
	for _, args := range [][]string{{"-mkdir", c.Native.Root}, {"-chown", account, c.Native.Root}} {
		command := c.java(shellClass, args...)
		command.Env = append(command.Env, "KRB5CCNAME="+c.Keys.file("tickets"))
		c.mustRun(command)
	}
	return c
}

// onLocalhost gives an address the host name that the principals and the certificate have.
func onLocalhost(address string) string { return "localhost:" + portOf(address) }

func (c *Cluster) makeCertificate() {
	keys := c.home.file("keys.jks")
	for _, action := range []string{
		"-genkeypair -storetype JKS -keyalg RSA -dname CN=localhost -ext SAN=dns:localhost -keypass " + Secret,
		"-exportcert -rfc -file " + c.home.file("ca.pem"),
	} {
		args := append(strings.Fields(action), "-alias", "server", "-keystore", keys, "-storepass", Secret)
		c.mustRun(exec.Command(filepath.Join(c.prefix, "bin", "keytool"), args...))
	}
	testtool.WriteFile(c.home.t, c.home.file("ssl-server.xml"), asXML(map[string]string{
		"ssl.server.keystore.location": keys, "ssl.server.keystore.password": Secret, "ssl.server.keystore.keypassword": Secret,
	}))
}

// kerberos starts MIT's key distribution centre.
func kerberos(t testing.TB) *Server {
	s := newServer(t)
	testtool.WriteFile(t, s.file("krb5.conf"), fmt.Sprintf(`[libdefaults]
default_realm = %[1]s
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
%[1]s = {
kdc = %[2]s
}
`, realm, s.Address))
	modules, err := filepath.Glob(s.tool("kerberos", "usr/lib/*/krb5/plugins/kdb"))
	s.must(err)
	testtool.WriteFile(t, s.file("kdc.conf"), fmt.Sprintf(`[kdcdefaults]
kdc_listen = %[2]s
kdc_tcp_listen = %[2]s
[dbmodules]
db_module_dir = %[4]s
[realms]
%[1]s = {
database_name = %[3]s/principals
key_stash_file = %[3]s/stash
}
`, realm, s.Address, s.Dir, modules[0]))
	commands := []*exec.Cmd{s.kerberosTool("sbin/kdb5_util", "create", "-s", "-P", Secret)}
	for _, query := range []string{
		"addprinc -randkey " + superuser + "/localhost", "addprinc -randkey HTTP/localhost", "addprinc -randkey +requires_preauth " + account,
		"ktadd -k servers.keytab " + superuser + "/localhost HTTP/localhost", "ktadd -k stale.keytab " + account, "ktadd -k user.keytab " + account,
	} {
		commands = append(commands, s.kerberosTool("sbin/kadmin.local", "-q", query))
	}
	for _, command := range commands {
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command.Args, err, output)
		}
	}
	s.listen = func() { s.run(s.kerberosTool("sbin/krb5kdc", "-n")) }
	s.Start()
	return s
}

func (s *Server) kerberosTool(program string, args ...string) *exec.Cmd {
	command := exec.Command(s.tool("kerberos", "usr/"+program), args...)
	command.Dir = s.Dir
	command.Env = []string{"KRB5_CONFIG=" + s.file("krb5.conf"), "KRB5_KDC_PROFILE=" + s.file("kdc.conf"), "KRB5CCNAME=" + s.file("tickets")}
	return command
}
