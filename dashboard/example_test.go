package dashboard_test

import (
	"context"
	"log"
	"net/http"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/dashboard"
)

func Example() {
	f, err := holdfast.Open(context.Background(), "redis://localhost:6379")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	admin := http.NewServeMux() // which the program serves behind its login
	admin.Handle("/admin/holdfast", dashboard.New(dashboard.WithLocks(f), dashboard.WithActions()))
}
