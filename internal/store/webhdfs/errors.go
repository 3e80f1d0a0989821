package webhdfs

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const longestException = 1 << 20

var (
	// errNoAnswer is the kind of a failure after the request may have arrived.
	errNoAnswer = remote.Mark(remote.ErrConnection, "no answer")
	// errBadRequest is the kind of the answer to an operation that the server does not know.
	errBadRequest = errors.New("bad request")

	errNotWebHDFS = remote.Mark(remote.ErrConnection, "the server does not answer as WebHDFS does: check the port, and that WebHDFS is turned on")
)

func explainNetwork(err error) error {
	cause := remote.ExplainNetwork(err)
	if remote.IsUnreachable(err) {
		return cause
	}
	if cause == nil {
		return remote.Mark(errNoAnswer, "the connection broke: %s", remote.Line(err.Error()))
	}
	return remote.Mark(errNoAnswer, "%v", cause)
}

// explainStatus makes an error of a refusal. Of its body it shows only an exception's
// message, since an error page may repeat a URL that holds a token.
func (s *session) explainStatus(response *http.Response) error {
	if response.StatusCode == http.StatusUnauthorized && response.Header.Get("WWW-Authenticate") != "" {
		return s.explainChallenge(response.Header.Values("WWW-Authenticate"))
	}
	var answer struct {
		RemoteException struct{ Exception, Message string }
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, longestException)).Decode(&answer) // it may be a page of HTML
	thrown := answer.RemoteException
	switch {
	case thrown.Exception == "" && s.login.kerberos != nil && response.StatusCode == http.StatusForbidden:
		return errTicketRefused
	case thrown.Exception == "":
		return unexpected(response)
	}
	err := hadoop.Explain(thrown.Exception, thrown.Message)
	if response.StatusCode == http.StatusBadRequest && !errors.Is(err, fs.ErrInvalid) {
		return remote.Mark(errors.Join(errBadRequest, err), "%v", err)
	}
	return err
}

var errTicketRefused = remote.Mark(fileserver.ErrLogin, "the server refused the Kerberos ticket: check the URL's host and service, and the clock")

func (s *session) explainChallenge(challenges []string) error {
	offered := strings.ToLower(strings.Join(challenges, " "))
	switch {
	case s.login.kerberos != nil:
		return errTicketRefused
	case s.login.password != "" && strings.Contains(offered, "basic"):
		return remote.Mark(fileserver.ErrLogin, "the server refused the password of %s", s.login.user)
	case strings.Contains(offered, "negotiate"):
		return hadoop.ErrNeedsKerberos
	}
	return remote.Mark(fileserver.ErrLogin, "the server wants a login: give a user, and ?password_file=FILE or ?keytab=FILE")
}

// unexpected describes an answer that WebHDFS does not give. A bare 404 says nothing of the file.
func unexpected(response *http.Response) error {
	if response.StatusCode == http.StatusBadRequest {
		return remote.Mark(errBadRequest, "the server answered 400 Bad Request")
	}
	return remote.Mark(errNoAnswer, "the server answered %d %s, and not as WebHDFS does: check the scheme and the port",
		response.StatusCode, http.StatusText(response.StatusCode))
}
