package testbroker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// writeCertificates makes a private authority, and a server and a client under it.
func writeCertificates(dir string) error {
	authority, err := issue(filepath.Join(dir, "authority"), nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return err
	}
	_, serverErr := issue(filepath.Join(dir, "server"), authority, &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
	_, clientErr := issue(filepath.Join(dir, "client"), authority, &x509.Certificate{Subject: pkix.Name{CommonName: User}})
	return errors.Join(serverErr, clientErr)
}

// issue writes stem.pem and stem.key. Without a signer the certificate signs itself.
func issue(stem string, signer *identity, template *x509.Certificate) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(0, 1, 0)
	if signer == nil {
		signer = &identity{template, key}
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, signer.certificate, key.Public(), signer.key)
	secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return &identity{template, key}, errors.Join(certificateErr, keyErr,
		os.WriteFile(stem+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(stem+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600),
	)
}
