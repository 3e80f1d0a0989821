//go:build !slim

package bucket_test

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
)

func TestAzure(t *testing.T) {
	conform(t, testserver.Azure(t), map[string]func(*testing.T, *testserver.Server){
		"Foreign": azureForeign, "DataLake": azureDataLake, "Credentials": azureCredentials,
	})
}

func upload(t *testing.T, server *testserver.Server, name, content string, options *blockblob.UploadBufferOptions) {
	_, err := server.Container().NewBlockBlobClient(name).UploadBuffer(t.Context(), []byte(content), options)
	must(t, err)
}

func azureForeign(t *testing.T, server *testserver.Server) {
	upload(t, server, "foreign", gzipped(t), &blockblob.UploadBufferOptions{
		HTTPHeaders: &blob.HTTPHeaders{BlobContentEncoding: new("gzip")}, Metadata: map[string]*string{"team": new("payroll")},
	})
	wantForeign(t, server)

	objects := open(t, server.URL(""))
	upload(t, server, "city=N%2FA/#1?", "theirs", nil)
	if found := walk(t, objects, "/city=N%2FA"); len(found) != 1 || read(t, objects, "/city=N%2FA/#1?", 0) != "theirs" {
		t.Errorf("the walk gave %v", found)
	}
}

// azureDataLake has the placeholders that such an account lists for its directories.
func azureDataLake(t *testing.T, server *testserver.Server) {
	for _, name := range []string{"lake", "lake/day", "lake/day/void"} {
		upload(t, server, name, "", &blockblob.UploadBufferOptions{Metadata: map[string]*string{"Hdi_isfolder": new("true")}})
	}
	upload(t, server, "lake/day.txt", "", nil)
	objects := open(t, server.URL(""))
	if found := walk(t, objects, "/lake"); len(found) != 2 || !stat(t, objects, "/lake/day/void").Mode.IsDir() || stat(t, objects, "/lake/day.txt").Mode.IsDir() {
		t.Errorf("the walk gave %v", found)
	}
}

func azureCredentials(t *testing.T, server *testserver.Server) {
	t.Setenv("AZURE_STORAGE_KEY", testserver.Secret+"BBBB")
	wantLine(t, server.URL(""), "access denied")
	t.Setenv("AZURE_STORAGE_KEY", testserver.Secret+"!")
	wantLine(t, server.URL(""), "base64")

	t.Setenv("AZURE_STORAGE_KEY", "")
	signed, err := server.Container().GetSASURL(sas.ContainerPermissions{Read: true, Write: true, Create: true}, time.Now().Add(time.Hour), nil)
	must(t, err)
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", signed[strings.Index(signed, "?"):])
	must(t, put(t, open(t, server.URL("")), "/100%", "signed"))
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "sv=2020-08-04&sig="+testserver.Secret)
	server.Stop()
	wantLine(t, server.URL(""), "cannot reach")
	server.Start()

	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "")
	wantLine(t, server.URL(""), "no usable credentials")
	wantLine(t, server.URL("", "endpoint=https://"+server.Address), "no usable credentials")
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", testserver.Secret)
	wantLine(t, "azblob://files", "malformed")
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=piecewise;AccountKey="+testserver.Secret+";BlobEndpoint=http://"+server.Address+"/piecewise;")
	if got := read(t, open(t, "azblob://files"), "/100%", 0); got != "signed" {
		t.Errorf("got %q", got)
	}
}
