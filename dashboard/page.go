package dashboard

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/slice"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed page.html
	pageSource string

	page = template.Must(template.New("page").Parse(pageSource))

	// The system's own table may be wrong, and a browser runs no module of the wrong type.
	contentTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
)

const policy = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

func protect(header http.Header) {
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

func (h *handler) servePage(w http.ResponseWriter) {
	modules, _ := fs.Glob(assets, "assets/*.js") // the pattern is well formed
	nonce := rand.Text()                         // for the import map, which cannot be a file
	w.Header().Set("Content-Security-Policy", policy+"; connect-src 'self'; img-src 'self'; style-src 'self'; script-src 'self' 'nonce-"+nonce+"'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = page.Execute(w, struct { // fails only if the browser has gone
		Nonce, Modules       string
		Locks, Jobs, Actions bool
	}{nonce, strings.Join(slice.Map(modules, path.Base), " "), h.factory != nil, h.box != nil, h.writable})
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		refuse(w, http.StatusNotFound, fmt.Errorf("there is no asset %.32q", name))
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	w.Header().Set("Cache-Control", "private, no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
