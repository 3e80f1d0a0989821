package webhdfs

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const usualService = "HTTP"

// login is a Kerberos ticket, a user with a password, or just a user's name.
type login struct {
	user     string
	password string
	service  string

	mu          sync.Mutex
	kerberos    *client.Client
	isLoggedOut bool
}

func logIn(address remote.Address) (l *login, err error) {
	l = &login{service: hadoop.ServicePattern(cmp.Or(address.Service, usualService))}
	if address.Keytab != "" {
		if l.kerberos, err = hadoop.LogIn(address); err != nil {
			return nil, err
		}
		l.user = l.kerberos.Credentials.UserName()
		return l, nil
	}
	if l.user, err = hadoop.User(address); err != nil {
		return nil, err
	}
	l.password, err = address.Password()
	return l, err
}

// sign adds the credentials to a request.
func (l *login) sign(request *http.Request) error {
	if l.password != "" {
		request.SetBasicAuth(l.user, l.password)
	}
	if l.kerberos == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isLoggedOut {
		return context.Canceled
	}
	principal := strings.Replace(l.service, "_HOST", request.URL.Hostname(), 1)
	if err := spnego.SetSPNEGOHeader(l.kerberos, request, principal); err != nil {
		return hadoop.NoTicket(principal, err)
	}
	return nil
}

func (l *login) logOut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isLoggedOut = true
	if l.kerberos != nil {
		l.kerberos.Destroy()
	}
}
