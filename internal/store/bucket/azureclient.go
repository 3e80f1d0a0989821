//go:build !slim

package bucket

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const azureAdvice = "set AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING, or sign in to Entra ID"

func openAzure(ctx context.Context, address remote.Address) (*blob.Bucket, service, error) {
	client, err := newAzureClient(address, &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport:       newHTTPClient(address),
		Retry:           policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: 300 * time.Millisecond},
		PerCallPolicies: []policy.Policy{azureGuard{}},
	}})
	if err != nil {
		return nil, nil, err
	}
	blobs, err := azureblob.OpenBucket(ctx, client, nil)
	return blobs, azureService{}, err
}

func newAzureClient(address remote.Address, options *container.ClientOptions) (*container.Client, error) {
	// A connection string names its own server, so it yields to a URL that names another.
	connection := strings.TrimSpace(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"))
	otherAccount := address.Account != "" && !strings.Contains(connection+";", "AccountName="+address.Account+";")
	urlOverrides := address.Endpoint != "" || otherAccount || address.Anonymous
	if connection != "" && !urlOverrides {
		client, err := container.NewClientFromConnectionString(connection, address.Host, options)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING is malformed: copy it again from the account's access keys")
		}
		return client, nil
	}
	account := cmp.Or(address.Account, os.Getenv("AZURE_STORAGE_ACCOUNT"))
	endpoint, err := azureEndpoint(address, account)
	if err != nil {
		return nil, err
	}
	return signInToAzure(address, account, endpoint+"/"+address.Host, options)
}

func azureEndpoint(address remote.Address, account string) (string, error) {
	if address.Endpoint != "" {
		// A Data Lake account is known by its dfs name, and serves blobs under the other.
		return strings.Replace(address.Endpoint, ".dfs.core.", ".blob.core.", 1), nil
	}
	if account == "" {
		return "", errors.New("name the storage account: add ?account=NAME, or set AZURE_STORAGE_ACCOUNT")
	}
	settings := azureblob.NewDefaultServiceURLOptions()
	settings.AccountName = account
	settings.SASToken = ""
	endpoint, err := azureblob.NewServiceURL(settings)
	return string(endpoint), err
}

func signInToAzure(address remote.Address, account, containerURL string, options *container.ClientOptions) (*container.Client, error) {
	key := strings.TrimSpace(os.Getenv("AZURE_STORAGE_KEY"))
	token := strings.TrimSpace(os.Getenv("AZURE_STORAGE_SAS_TOKEN"))
	switch {
	case address.Anonymous:
		return container.NewClientWithNoCredential(containerURL, options)
	case key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil || account == "" {
			return nil, errors.New("AZURE_STORAGE_KEY must be the base64 key of the account in ?account= or AZURE_STORAGE_ACCOUNT")
		}
		return container.NewClientWithSharedKeyCredential(containerURL, credential, options)
	case token != "":
		return container.NewClientWithNoCredential(containerURL+"?"+strings.TrimPrefix(token, "?"), options)
	case !strings.HasPrefix(containerURL, "https:"):
		return nil, errCredentials(azureAdvice, errors.New("Entra ID needs an https endpoint"))
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, errCredentials(azureAdvice, err)
	}
	return container.NewClient(containerURL, azureTokens{credential}, options)
}

type azureTokens struct{ azcore.TokenCredential }

func (t azureTokens) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := t.TokenCredential.GetToken(ctx, options)
	if err != nil {
		err = errCredentials(azureAdvice, err)
	}
	return token, err
}

// azureGuard restores the names in a request before it is signed, and refuses a reply that is not Azure's.
type azureGuard struct{}

func (azureGuard) Do(request *policy.Request) (*http.Response, error) {
	target := request.Raw().URL
	encoded := unescape(target.EscapedPath())
	decoded, err := url.PathUnescape(encoded)
	if err != nil {
		return nil, err
	}
	target.Path = decoded
	target.RawPath = encoded
	target.RawQuery = unescape(target.RawQuery)
	response, err := request.Next()
	if err == nil && response.StatusCode/100 == 2 && response.Header.Get("X-Ms-Request-Id") == "" {
		_ = response.Body.Close()
		return nil, errNotAStore
	}
	return response, err
}
