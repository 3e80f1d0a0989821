package hdfs

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var (
	// errHungUp is the kind of a failure of a name node that had taken the connection.
	errHungUp = remote.Mark(remote.ErrConnection, "the name node hung up")

	errErasureCoded = remote.Mark(errors.ErrUnsupported, "hdfs:// cannot carry an erasure-coded file: use webhdfs://")
)

// explain makes an error of a call to the name node fit to show, and says of which kind it is.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	if refusal := s.explainRefusal(err); refusal != nil {
		return refusal
	}
	text := err.Error() // the client wraps none of the following
	failure := s.network.lastFailure()
	switch {
	case strings.Contains(text, "StandbyException"):
		return hadoop.ErrStandby
	case strings.Contains(text, "kerberos authentication not supported"), strings.Contains(text, "unexpected SASL state: SUCCESS"):
		return remote.Mark(fileserver.ErrLogin, "the cluster does not use Kerberos: leave out the keytab")
	case failure == nil && strings.Contains(text, "SASL handshake"):
		return hadoop.NoTicket(s.options.KerberosServicePrincipleName, err)
	case failure == nil:
		return remote.Mark(errHungUp, "the name node's answer makes no sense: %s", remote.Line(text))
	}
	cause := remote.ExplainNetwork(failure)
	if cause != nil && (remote.IsUnreachable(failure) || errors.Is(failure, os.ErrDeadlineExceeded)) {
		return cause
	}
	return remote.Mark(errHungUp, "the name node closed the connection")
}

// explainRefusal returns nil unless an error is the name node's answer.
func (s *session) explainRefusal(err error) error {
	if thrown, isException := errors.AsType[exception](err); isException {
		return hadoop.Explain(thrown.Exception(), thrown.Message())
	}
	switch {
	case remote.IsUnreachable(err): // a firewall's refusal is an fs.ErrPermission too
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fileserver.ErrNoSuchFile
	case errors.Is(err, fs.ErrExist):
		return remote.ErrExists
	case errors.Is(err, fs.ErrPermission):
		return remote.Mark(fs.ErrPermission, "permission denied to the user %s", s.client.User())
	}
	return nil
}

// explainTransfer is explain for reading and writing, where data nodes take part. After a
// failure of theirs it closes the session, whose keys for them may have run out.
func (s *session) explainTransfer(err error) error {
	if err == nil {
		return nil
	}
	if s.explainRefusal(err) != nil || s.network.lastFailure() != nil || strings.Contains(err.Error(), "no available namenodes") {
		return s.explain(err)
	}
	s.Close()
	if cause := remote.ExplainNetwork(err); cause != nil {
		return remote.Mark(remote.ErrConnection, "a data node failed: %v", cause)
	}
	return remote.Mark(nil, "a data node failed: %s", remote.Line(err.Error()))
}

// exception is one that the name node threw.
type exception interface {
	error
	hdfs.Error
}
