package remote

import (
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

// ReadText returns a file of credentials. Its absence is no fs.ErrNotExist, which
// would be taken for that of an object.
func ReadText(file string) ([]byte, error) {
	content, err := textfile.Read(file)
	if err != nil {
		return nil, Unclassified(err)
	}
	return content, nil
}

// ReadSecret returns a file's first line, without blanks around it.
func ReadSecret(file string) (string, error) {
	lines, err := textfile.ReadLines(file)
	if err != nil {
		return "", Unclassified(textfile.WithoutPath(err))
	}
	if len(lines) == 0 {
		return "", fmt.Errorf("%s is empty", file)
	}
	return strings.TrimSpace(lines[0]), nil
}

// ReadAuthorities returns the certificates of a ca_file. Without one it returns nil, which
// stands for the system's.
func ReadAuthorities(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	content, err := ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("ca_file %s holds no certificate in PEM form", file)
	}
	return roots, nil
}
