package hadoop

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// CheckKerberos fails for Kerberos settings that cannot work. It does not connect.
func CheckKerberos(address remote.Address) error {
	if address.Keytab == "" {
		if address.Service != "" || address.KerberosConfig != "" {
			return errors.New("service and krb5_conf are for Kerberos, so they need keytab too")
		}
		return nil
	}
	_, err := newKerberos(address)
	return err
}

// LogIn gets a ticket with the URL's keytab, which it reads anew, so that keys can be
// changed under a running agent. The client renews the ticket until its Destroy.
func LogIn(address remote.Address) (*client.Client, error) {
	kerberos, err := newKerberos(address)
	if err != nil {
		return nil, remote.Mark(fileserver.ErrLogin, "%v", err)
	}
	if err := kerberos.Login(); err != nil {
		return nil, NoTicket(kerberos.Credentials.UserName()+"@"+kerberos.Credentials.Realm(), err)
	}
	return kerberos, nil
}

// NoTicket explains a failure to get a ticket for a user or a service.
func NoTicket(principal string, err error) error {
	const networkFailure = "Networking_Error" // the library's errors have only their text to go by
	if strings.Contains(err.Error(), networkFailure) {
		return remote.Mark(remote.ErrConnection, "cannot reach the Kerberos server: %s", remote.Line(err.Error()))
	}
	return remote.Mark(fileserver.ErrLogin, "Kerberos gave no ticket for %s (check the URL's user, keytab and service, and the clock): %s",
		principal, remote.Line(err.Error()))
}

// ServicePattern returns the principal of a service without its realm. As in Hadoop's
// settings, _HOST stands for each server's name.
func ServicePattern(service string) string {
	service, _, _ = strings.Cut(service, "@")
	if !strings.Contains(service, "/") {
		service += "/_HOST"
	}
	return service
}

func newKerberos(address remote.Address) (*client.Client, error) {
	keys, err := readKeytab(address.Keytab)
	if err != nil {
		return nil, err
	}
	name, realm, err := choosePrincipal(keys, address.User)
	if err != nil {
		return nil, fmt.Errorf("the keytab %s %w", address.Keytab, err)
	}
	file := cmp.Or(address.KerberosConfig, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	text, err := remote.ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Kerberos settings, which krb5_conf names: %w", err)
	}
	settings, err := config.NewFromString(string(text))
	if _, isOnlyUnsupported := errors.AsType[config.UnsupportedDirective](err); err != nil && !isOnlyUnsupported {
		return nil, fmt.Errorf("%s: %w", file, remote.Unclassified(err))
	}
	// Active Directory does not offer FAST.
	return client.NewWithKeytab(name, realm, keys, settings, client.DisablePAFXFAST(true)), nil
}

func readKeytab(file string) (*keytab.Keytab, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("keytab: %w", remote.Unclassified(err))
	}
	keys := keytab.New()
	if keys.Unmarshal(content) != nil || len(keys.Entries) == 0 { // the library's error would quote the keys
		return nil, fmt.Errorf("%s is not a keytab, or is damaged", file)
	}
	return keys, nil
}

// choosePrincipal returns the keytab's one principal that fits a user, who may be given
// with a realm, without one, or not at all.
func choosePrincipal(keys *keytab.Keytab, user string) (name, realm string, err error) {
	var all, fitting []string
	for _, entry := range keys.Entries {
		principal := entry.Principal.String()
		if slices.Contains(all, principal) {
			continue
		}
		all = append(all, principal)
		if user == "" || principal == user || principal == user+"@"+entry.Principal.Realm {
			fitting = append(fitting, principal)
			name = strings.Join(entry.Principal.Components, "/")
			realm = entry.Principal.Realm
		}
	}
	if len(fitting) != 1 {
		return "", "", fmt.Errorf("holds %s: give one of them as the URL's user, with / as %%2F", remote.Line(strings.Join(all, ", ")))
	}
	return name, realm, nil
}
