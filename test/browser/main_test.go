// Package browser_test tests the dashboard's pages in headless Chromium.
package browser_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

var (
	launch      sync.Once
	browser     context.Context
	errLaunch   error
	stopBrowser = func() {}
)

func TestMain(m *testing.M) {
	logging.Disable()
	// A default, which the command line overrides. The tests spend most of their time waiting for polls.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	code := testdb.Run(m)
	stopBrowser()
	os.Exit(code)
}

// chromium returns the one browser that all tests share.
func chromium(t *testing.T) context.Context {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			launch.Do(func() { start(path) })
			require.NoError(t, errLaunch)
			return browser
		}
	}
	testserver.Missing(t, "chromium")
	return nil
}

func start(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // without which it refuses to run as root
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	browser, _ = chromedp.NewContext(allocator)
	stopBrowser, errLaunch = stop, chromedp.Do(browser)
}
