//go:build linux && !slim

package testserver

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Bucket is the one bucket or container on each object store.
const Bucket = "files"

func newBucketServer(t testing.TB, scheme string) *Server {
	s := newServer(t)
	s.Root = "/"
	s.base = scheme + "://" + Bucket
	s.options.Set("endpoint", "http://"+s.Address)
	return s
}

// S3 starts MinIO.
func S3(t testing.TB) *Server {
	s := newBucketServer(t, "s3")
	minio := s.tool("minio", "bin/minio")
	s.must(os.MkdirAll(s.file("data/"+Bucket), 0o777))
	s.listen = func() {
		command := exec.Command(minio, "server", "--quiet", "--address", s.Address, s.file("data"))
		command.Env = []string{
			"HOME=" + s.Dir, "PATH=" + os.Getenv("PATH"), "MINIO_ROOT_USER=" + account, "MINIO_ROOT_PASSWORD=" + Secret,
			"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on",
			"MINIO_KMS_SECRET_KEY=test:" + strings.Repeat("A", 43) + "=",
		}
		s.run(command)
		testtool.Eventually(t, "MinIO is ready", func() bool {
			return succeeded(http.Get("http://" + s.Address + "/minio/health/cluster"))
		})
	}
	s.Start()
	return s
}

// Restrict adds an account to MinIO that may do nothing but the given actions,
// such as s3:PutObject. It returns the account's name; its password is Secret.
func (s *Server) Restrict(actions ...string) string {
	name := strings.ReplaceAll(strings.Join(actions, "-"), "s3:", "")
	list, err := json.Marshal(actions)
	s.must(err)
	policy := fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": %s, "Resource": ["arn:aws:s3:::*"]}]}`, list)
	s.must(os.WriteFile(s.file("policy.json"), []byte(policy), 0o600))
	for _, args := range [][]string{
		{"admin", "user", "add", "test", name, Secret},
		{"admin", "policy", "create", "test", name, s.file("policy.json")},
		{"admin", "policy", "attach", "test", name, "--user", name},
	} {
		command := exec.Command(s.tool("minio-client", "bin/mc"), args...)
		command.Env = []string{"HOME=" + s.Dir, "MC_CONFIG_DIR=" + s.file("mc"), "PATH=" + os.Getenv("PATH"), "MC_HOST_test=http://" + account + ":" + Secret + "@" + s.Address}
		if output, err := command.CombinedOutput(); err != nil {
			s.t.Fatalf("mc %s: %v\n%s", args[:3], err, output)
		}
	}
	return name
}

// RcloneS3 starts rclone's S3 server, which ignores the conditions on a request.
func RcloneS3(t testing.TB) *Server {
	s := newBucketServer(t, "s3")
	s.must(os.MkdirAll(s.file("data/"+Bucket), 0o777))
	s.runRclone("s3", s.file("data"), "--auth-key", account+","+Secret)
	return s
}

// RefusingConditions puts a proxy before an S3 server, and returns the option
// for URL that leads through it. It answers a conditional write with
// NotImplemented and the given status, as Backblaze B2 and Alibaba OSS do.
func (s *Server) RefusingConditions(status int) string {
	return s.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("If-None-Match") == "" && request.Header.Get("If-Match") == "" {
			return false
		}
		_, _ = io.Copy(io.Discard, request.Body)
		w.WriteHeader(status)
		fmt.Fprint(w, "<Error><Code>NotImplemented</Code><Message>This header is not implemented</Message></Error>")
		return true
	})
}

// Intercept puts a proxy before an S3 server, and returns the option for URL that leads
// through it. The proxy passes on each request that answer does not answer itself.
func (s *Server) Intercept(answer func(http.ResponseWriter, *http.Request) bool) string {
	forward := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(request *httputil.ProxyRequest) {
		request.Out.URL.Scheme = "http"
		request.Out.URL.Host = s.Address
		request.Out.URL.RawQuery = request.In.URL.RawQuery
	}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !answer(w, request) {
			forward.ServeHTTP(w, request)
		}
	}))
	s.t.Cleanup(proxy.Close)
	return "endpoint=" + proxy.URL
}

func succeeded(response *http.Response, err error) bool {
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// GCS starts fake-gcs-server.
func GCS(t testing.TB) *Server {
	s := newBucketServer(t, "gs")
	s.options.Set("anonymous", "true")
	own := s.freeAddress()
	s.runBehindProxy(exec.Command(s.tool("fake-gcs-server", "bin/fake-gcs-server"), "-scheme", "http", "-backend", "memory",
		"-host", "127.0.0.1", "-port", portOf(own), "-external-url", "http://"+s.Address, "-log-level", "error"), own)
	if !succeeded(http.Post("http://"+s.Address+"/storage/v1/b", "application/json", strings.NewReader(`{"name": "`+Bucket+`"}`))) {
		t.Fatal("fake-gcs-server made no bucket")
	}
	return s
}

// Azure starts Azurite.
func Azure(t testing.TB) *Server {
	s := newBucketServer(t, "azblob")
	s.options.Set("endpoint", "http://"+s.Address+"/"+account)
	own := s.freeAddress()
	command := exec.Command(s.tool("azurite", "node_modules/.bin/azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", portOf(own),
		"--location", s.Dir, "--silent", "--disableTelemetry", "--skipApiVersionCheck")
	command.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+account+":"+Secret)
	s.runBehindProxy(command, own)
	_, err := s.Container().Create(t.Context(), nil)
	s.must(err)
	return s
}

// Container returns Azure's own client, to see what another program would.
func (s *Server) Container() *container.Client {
	key, err := container.NewSharedKeyCredential(account, Secret)
	s.must(err)
	client, err := container.NewClientWithSharedKeyCredential(s.options.Get("endpoint")+"/"+Bucket, key, nil)
	s.must(err)
	return client
}

// S3Client returns Amazon's own client, to see what another program would.
func (s *Server) S3Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: new(s.options.Get("endpoint")), UsePathStyle: true, Region: "us-east-1",
		Credentials: credentials.NewStaticCredentialsProvider(account, Secret, ""),
	})
}

// runBehindProxy starts an emulator, and a proxy before it. Stop and Start act on the
// proxy alone, since the emulator would lose its objects if it were killed.
func (s *Server) runBehindProxy(command *exec.Cmd, address string) {
	s.must(s.launch(command))
	s.emulators = append(s.emulators, command)
	s.t.Cleanup(func() { kill(command) })
	s.await(address)
	s.proxy(address)
}
